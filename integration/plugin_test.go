//go:build linux || darwin

package integration

import (
	"fmt"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/sdk"
)

// plugin is an installed plugin, and a client with its token.
type plugin struct {
	*sdk.Client
	t          testing.TB
	gateway    *gateway
	token      string
	consumerID string // its first
}

// install installs a plugin with one consumer, "work", of every lane.
func (g *gateway) install(id string) *plugin {
	g.t.Helper()
	return g.installManifest(fmt.Sprintf(`{id: %q, sessionConsumers: [{effectKind: "work", consumeLanes: ["*"]}]}`, id))
}

func (g *gateway) installManifest(manifest string) *plugin {
	g.t.Helper()
	parsed, err := config.ParseManifest([]byte(manifest))
	check(g.t, err)
	installed, err := g.admin.InstallPlugin(g.t.Context(), parsed.ID, []byte(manifest), api.InstallOptions{})
	check(g.t, err)
	p := &plugin{t: g.t, gateway: g, token: g.token(api.TokenRequest{Role: api.TokenPlugin, Plugin: parsed.ID})}
	if p.Client = g.client(p.token); len(installed.Consumers) > 0 {
		p.consumerID = installed.Consumers[0]
	}
	return p
}

// env makes a process act as the plugin.
func (p *plugin) env() []string {
	return []string{"POSTLUDE_URL=" + p.gateway.url, "POSTLUDE_TOKEN=" + p.token}
}

// startAgent starts `consumer-agent run FLAGS -- COMMAND`.
func (p *plugin) startAgent(command []string, flags ...string) *process {
	p.t.Helper()
	argv := append([]string{agentBinary, "run"}, flags...)
	return start(p.t, p.env(), append(append(argv, "--"), command...)...)
}

// claim waits for one claim, and holds it for longer than a test takes.
func (p *plugin) claim() api.Claim {
	p.t.Helper()
	claims, err := p.Claim(p.t.Context(), api.ClaimRequest{WaitMs: patience.Milliseconds(), LeaseMs: 10 * patience.Milliseconds()})
	check(p.t, err)
	if len(claims) != 1 {
		p.t.Fatalf("%s got %d claims, want 1", p.consumerID, len(claims))
	}
	return claims[0]
}

func (p *plugin) finish(claim api.Claim) {
	p.t.Helper()
	_, err := p.Ack(p.t.Context(), claim.ClaimID, api.Ack{Kind: api.AckProcessed})
	check(p.t, err)
}

// firstText reads the first entry of a held claim's transcript.
func (p *plugin) firstText(claim api.Claim) string {
	p.t.Helper()
	for entry, err := range p.ClaimEntries(p.t.Context(), claim.ClaimID, api.TranscriptQuery{}) {
		check(p.t, err)
		return entry.Text
	}
	return ""
}

func (p *plugin) status() api.ConsumerStatus {
	p.t.Helper()
	status, err := p.gateway.admin.Consumer(p.t.Context(), p.consumerID)
	check(p.t, err)
	return status
}

// claimOn returns the plugin's claim on a session with one revision.
func (p *plugin) claimOn(sessionID string) api.ClaimInfo {
	p.t.Helper()
	info, err := p.gateway.admin.Session(p.t.Context(), sessionID)
	check(p.t, err)
	for _, claim := range info.Claims {
		if claim.ConsumerID == p.consumerID {
			return claim
		}
	}
	p.t.Fatalf("%s has no claim on %q", p.consumerID, sessionID)
	return api.ClaimInfo{}
}
