package cli

import (
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func TestDoctor(t *testing.T) {
	u, gateway := newOperator(t)
	if ask[api.Status](u, "status").Nodes[0].DiskFree < 3<<30 {
		t.Skip("this machine is low on disk")
	}
	plugin := gateway.Install(notesManifest)
	u.ok("doctor").prints("Found no problems")

	kill(t, gateway, plugin, chat("a", "hi"), "broken")
	u.fails("doctor").prints("Problem (dead): notes:work", "Next: `gateway dlq groups notes:work`", "Found 1 problem.")
	u.fails("doctor", "--json").prints(`"check": "dead"`)

	u.ok("consumer", "pause", "notes:work")
	u.ok("dlq", "redrive", "notes:work")
	u.ok("doctor").prints("Note (held): notes:work", "`gateway consumer resume notes:work`")

	gateway.Install(`{id: "typo", sessionConsumers: [{effectKind: "work", consumeLanes: ["telegarm:dm:*"]}]}`)
	u.fails("doctor").prints("Problem (lanes): typo:work", `"telegarm:dm:*"`)
}

func TestDoctorMissesOnlyAWorkerThatCouldWork(t *testing.T) {
	u, gateway := newOperator(t)
	plugins := map[string]*sdk.Client{}
	for _, id := range []string{"absent", "busy", "cooling", "deferring", "limited", "paused"} {
		plugins[id] = gateway.Install(`{id: "` + id + `", sessionConsumers: [{effectKind: "work", limits: {leaseMs: 600000}}]}`)
	}
	u.ok("consumer", "set", "limited:work", "--max-per-period", "1", "--period", "1d")
	u.ok("consumer", "pause", "paused:work")
	work := func(id string, acks ...api.Ack) {
		claims, err := plugins[id].Claim(t.Context(), api.ClaimRequest{WaitMs: 60_000})
		check(t, err)
		for _, ack := range acks {
			_, err = plugins[id].Ack(t.Context(), claims[0].ClaimID, ack)
			check(t, err)
		}
	}
	end(t, gateway, chat("a", "hi"), chat("b", "hi"))
	work("busy")
	work("cooling", api.Ack{Kind: api.AckDeferred, RetryAfterMs: 600_000, Cooldown: true})
	work("deferring", api.Ack{Kind: api.AckDeferred, RetryAfterMs: 600_000})
	work("deferring", api.Ack{Kind: api.AckProcessed})
	work("limited", api.Ack{Kind: api.AckProcessed})
	work("absent", api.Ack{Kind: api.AckProcessed}) // last, so that any false alarm would come first

	var missed []string
	eventually(t, "a worker is missed", func() bool {
		findings, err := gateway.Admin.Findings(t.Context())
		check(t, err)
		for _, f := range findings {
			if f.Check == "worker" {
				missed = append(missed, f.Subject)
			}
		}
		return missed != nil
	})
	equal(t, "consumers with no worker", strings.Join(missed, " "), "absent:work")
}
