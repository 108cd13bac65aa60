package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

type polled struct {
	api.Claims
	status int // 0 if there was no answer
}

// poll claims in the background.
func (c client) poll(ctx context.Context, options string) <-chan polled {
	done := make(chan polled, 1)
	go func() {
		var p polled
		if response, err := c.send(ctx, "POST /v1/claims", options); err == nil {
			defer response.Body.Close()
			if json.UnmarshalRead(response.Body, &p.Claims) == nil {
				p.status = response.StatusCode
			}
		}
		done <- p
	}()
	return done
}

func TestAcksAreFenced(t *testing.T) {
	r := start(t, "")
	other := r.install("q")
	r.end("s", "", "a")
	first := r.worker.one(`{"leaseMs": 1}`)
	second := r.worker.one(patiently)
	equal(t, []any{second.WorkID, second.AttemptCount}, []any{first.WorkID, 2})
	for holder, c := range map[client]api.Claim{r.worker: first, other: second} {
		holder.refused(ackRoute(c), processed, api.CodeStaleClaim, "")
		holder.refused("POST /v1/claims/"+c.ClaimID+"/renew", "", api.CodeStaleClaim, "")
		holder.refused("GET "+c.Transcript, "", api.CodeStaleClaim, "")
	}
	renewed := call[api.Renewed](r.worker, "POST /v1/claims/"+second.ClaimID+"/renew", `{"leaseMs": 900000}`)
	equal(t, renewed.LeaseExpiresAt > second.LeaseExpiresAt+800_000, true)

	r.Restart()
	equal(t, r.worker.claim(""), nil)
	equal(t, r.worker.ack(second, processed), api.StateProcessed)
	equal(t, r.worker.ack(second, processed), api.StateProcessed)
	r.worker.refused(ackRoute(second), fatal, api.CodeStaleClaim, "")
	equal(t, r.counts().Processed, 1)
}

func TestLapsesDeadLetterWithNobodyPulling(t *testing.T) {
	r := start(t, "limits: {maxAttempts: 1, leaseMs: 50}")
	other := r.install("q")
	r.end("s", "", "a")
	r.worker.one("")
	list := call[api.Diagnostics](r.worker, "GET /v1/diagnostics?waitMs=60000", "")
	e := list.Events[0]
	equal(t, []any{e.Type, e.Event, e.ConsumerID, e.SessionID, e.AttemptCount}, []any{"session_consumer_claim", "dlq_terminal", "p:k", "s", 1})
	r.Restart()
	equal(t, call[api.Diagnostics](r.admin, "GET /v1/diagnostics", "").Events, list.Events)
	equal(t, call[api.Diagnostics](r.admin, "GET /v1/diagnostics?after="+list.Next, "").Events, nil)
	equal(t, call[api.Diagnostics](other, "GET /v1/diagnostics", "").Events, nil)
}

func TestEveryWaiterIsWoken(t *testing.T) {
	r := start(t, "")
	var polls []<-chan polled
	for range 20 {
		polls = append(polls, r.worker.poll(t.Context(), patiently), r.worker.poll(t.Context(), `{"waitMs": 60000, "laneId": "x"}`))
	}
	equal(t, r.worker.claim(`{"waitMs": 100}`), nil)
	r.endMany(len(polls), `"laneId": "x",`)
	works := map[string]bool{}
	for _, poll := range polls {
		for _, c := range (<-poll).Claims.Claims {
			works[c.WorkID] = true
		}
	}
	equal(t, len(works), len(polls))
}

func TestLongPollsEndWithTheirCallerTokenOrGateway(t *testing.T) {
	r := start(t, "")
	ctx, hangUp := context.WithCancel(t.Context())
	token := call[api.Token](r.admin, "POST /v1/tokens", `{"role": "plugin", "plugin": "p"}`)
	gone, revoked := r.worker.poll(ctx, patiently), client{t, r.URL, token.Token}.poll(t.Context(), patiently)
	equal(t, r.worker.claim(`{"waitMs": 200}`), nil)
	hangUp()
	<-gone
	r.admin.text("DELETE /v1/tokens/"+token.ID, "")
	equal(t, (<-revoked).status, http.StatusUnauthorized)
	client{t, r.URL, token.Token}.refused("POST /v1/claims", "", api.CodeUnauthenticated, "revoked")
	equal(t, len(call[api.TokenList](r.admin, "GET /v1/tokens", "").Tokens), 2)
	r.end("s", "", "a")
	equal(t, r.worker.one(patiently).AttemptCount, 1)

	drained := r.worker.poll(t.Context(), `{"waitMs": 300000}`)
	equal(t, r.worker.claim(`{"waitMs": 200}`), nil)
	r.Stop()
	equal(t, (<-drained).Claims.Claims, nil)
}

func TestConsumersAreServedInTurn(t *testing.T) {
	r := start(t, "")
	worker := r.install("q", consumer("j", `subCursors: ["a", "b"]`), consumer("k", ""))
	r.endMany(30, "")
	served := map[string]int{}
	for range 30 {
		served[worker.one("").ConsumerID]++
	}
	if min(served["q:j/a"], served["q:j/b"], served["q:k"]) < 5 {
		t.Errorf("served %v", served)
	}
	equal(t, worker.one(`{"effectKind": "k"}`).ConsumerID, "q:k")
	equal(t, worker.one(`{"subCursor": "b"}`).ConsumerID, "q:j/b")
}

func TestABacklogIsNeverReportedAbsent(t *testing.T) {
	r := start(t, "")
	r.endMany(1000, "")
	var polls []<-chan polled
	for range 9 {
		polls = append(polls, r.worker.poll(t.Context(), `{"limit": 100}`))
	}
	leased := 0
	for _, poll := range polls {
		claims := (<-poll).Claims.Claims
		equal(t, len(claims) > 0, true)
		leased += len(claims)
	}
	for claims := r.worker.claim(`{"limit": 1000}`); len(claims) > 0; claims = r.worker.claim(`{"limit": 1000}`) {
		leased += len(claims)
	}
	equal(t, leased, 1000)
}

func TestGuardsHoldAcrossWorkers(t *testing.T) {
	r := start(t, "limits: {maxConcurrent: 2}")
	r.endMany(9, "")
	held := r.worker.claim(`{"limit": 9}`)
	equal(t, len(held), 2)
	equal(t, r.worker.claim(`{"laneId": ""}`), nil)
	waiting := r.worker.poll(t.Context(), patiently)
	r.worker.ack(held[0], processed)
	equal(t, len((<-waiting).Claims.Claims), 1)

	r.admin.text("PATCH /v1/consumers/p:k", `{"paused": true, "maxConcurrent": 99}`)
	equal(t, r.worker.claim(""), nil)
	r.admin.text("PATCH /v1/consumers/p:k", `{"paused": false}`)
	r.worker.ack(r.worker.one(""), `{"kind": "deferred", "retryAfterMs": 900000, "cooldown": true}`)
	equal(t, r.worker.claim(""), nil)
	r.admin.text("PATCH /v1/consumers/p:k", `{"paused": false, "maxPerPeriod": 1, "periodMs": 200, "leaseMs": 70000}`)
	first, second := r.worker.one(`{"limit": 9}`), r.worker.one(patiently)
	equal(t, []any{first.LeaseMs, second.LeaseExpiresAt-first.LeaseExpiresAt >= 200}, []any{int64(70_000), true})
}

func TestOrderBlocksOnlyItsLane(t *testing.T) {
	r := start(t, "ordered: true")
	r.endMany(300, `"laneId": "x",`)
	r.end("free", `"laneId": "y",`, "a")
	claims := r.worker.claim(`{"limit": 9}`)
	equal(t, sessionsOf(claims), []string{"s0", "free"})
	r.worker.ack(claims[0], fatal)
	next := r.worker.one(`{"limit": 9}`)
	equal(t, next.SessionID, "s1")
	r.worker.ack(next, `{"kind": "deferred", "retryAfterMs": 900000}`)
	equal(t, r.worker.claim(""), nil)

	r.install("p", consumer("k", ""))
	eventually(t, "all are free", func() bool { r.worker.claim(`{"limit": 1000}`); return r.counts().Pending == 1 })
}

func TestNoticesArePushed(t *testing.T) {
	r := start(t, "")
	response, err := r.worker.send(t.Context(), "GET /v1/notices?effectKind=k", "")
	check(t, err)
	defer response.Body.Close()
	r.end("s", "", "a")
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() && lines.Text() == "" {
	}
	equal(t, lines.Text(), `{"effectKind":"k"}`)
}

func TestAStormHoldsUpNoOtherConsumer(t *testing.T) {
	r := start(t, "")
	r.Configure(`{"claims": {"retryBaseMs": 1}}`)
	ctx, calm := context.WithCancel(t.Context())
	var storms sync.WaitGroup
	defer storms.Wait()
	defer calm()
	for id, ack := range map[string]string{"fails": `{"kind": "failed"}`, "defers": `{"kind": "deferred"}`} {
		stormy := r.install(id, consumer("k", "limits: {maxAttempts: 1000000}"))
		storms.Go(func() {
			for ctx.Err() == nil {
				for _, c := range (<-stormy.poll(ctx, `{"limit": 20, "waitMs": 60000}`)).Claims.Claims {
					if response, err := stormy.send(ctx, ackRoute(c), ack); err == nil {
						_, _ = io.Copy(io.Discard, response.Body)
						_ = response.Body.Close()
					}
				}
			}
		})
	}
	r.endMany(300, "")
	eventually(t, "the storm is up", func() bool { return call[api.ConsumerStatus](r.admin, "GET /v1/consumers/fails:k", "").Failures > 0 })
	for i := range 30 {
		c := r.worker.one("")
		equal(t, c.SessionID, fmt.Sprint("s", i))
		r.worker.ack(c, processed)
	}
}

func TestABareClaimIDInABatchIsProcessed(t *testing.T) {
	r := start(t, "")
	r.endMany(2, "")
	claims := r.worker.claim(`{"limit": 2}`)
	batch := fmt.Sprintf(`{"calls": [%q, "stale", {"claimId": %q, "kind": "deferred"}]}`, claims[0].ClaimID, claims[1].ClaimID)
	results := call[api.BatchResults[api.Acked]](r.worker, "POST /v1/batch/acks", batch).Results
	equal(t, []any{results[0].Answer.State, results[1].Error.Code, results[2].Answer.State}, []any{api.StateProcessed, api.CodeStaleClaim, api.StatePending})
}

func TestTheFirstClaimForALaneFindsItBehindABacklog(t *testing.T) {
	r := start(t, "")
	r.endMany(api.MaxBatch, `"laneId": "x",`)
	r.end("last", `"laneId": "y",`, "a")
	equal(t, r.worker.one(`{"laneId": "y"}`).SessionID, "last")
	equal(t, len(r.worker.claim(`{"laneId": "x", "limit": 1000}`)), api.MaxBatch)
}

func TestAFullAnswerLeavesTheRestForTheNext(t *testing.T) {
	r := start(t, "")
	const sessions = 50
	for i := range sessions {
		r.end(fmt.Sprint(i), "", strings.Repeat("x", 60_000))
	}
	got, answers := 0, 0
	for ; got < sessions; answers++ {
		claims := r.worker.claim(`{"limit": 1000, "inline": "full"}`)
		equal(t, len(claims) > 0, true)
		for _, claim := range claims {
			equal(t, []any{claim.SessionID, len(claim.Entries) > 60_000}, []any{fmt.Sprint(got), true})
			got++
		}
	}
	equal(t, answers, 3)
}
