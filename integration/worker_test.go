//go:build linux || darwin

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

const quickLeases = `{"claims": {"leaseMs": 1500, "retryBaseMs": 1, "sweepCadenceMs": 50}}`

// holdOne starts an agent whose command holds the plugin's claim on session "s".
func holdOne(t *testing.T, configuration string) (*plugin, *process, holder) {
	t.Helper()
	g := startGateway(t)
	g.configure(configuration)
	p := g.install("p")
	g.end("s", "text")
	agent := p.startAgent(role("hold"))
	return p, agent, awaitHolder(agent)
}

func TestAKilledWorkersClaimGoesToAnother(t *testing.T) {
	t.Parallel()
	p, agent, first := holdOne(t, quickLeases)
	agent.kill()
	first.awaitGone(t)

	second := p.claim()
	if second.WorkID != first.WorkID || second.ClaimID == first.ClaimID || second.AttemptCount <= first.AttemptCount {
		t.Errorf("after %+v came %+v", first.Claim, second)
	}
	if _, err := p.Ack(t.Context(), first.ClaimID, api.Ack{Kind: api.AckProcessed}); api.CodeOf(err) != api.CodeStaleClaim {
		t.Errorf("the late ack gave %v", err)
	}
	if state := p.claimOn("s").State; state != api.StateLeased {
		t.Errorf("the late ack left the claim %s", state)
	}
	p.finish(second)
}

func TestACommandStopsWhenItsLeaseIsLost(t *testing.T) {
	t.Parallel()
	p, agent, first := holdOne(t, quickLeases)
	agent.signal(syscall.SIGSTOP)
	second := p.claim()
	agent.signal(syscall.SIGCONT)
	first.awaitGone(t)
	p.finish(second)
	agent.terminate()
}

func TestSIGTERMReleasesWithoutUsingAnAttempt(t *testing.T) {
	t.Parallel()
	p, agent, first := holdOne(t, `{"claims": {"leaseMs": 600000, "maxAttempts": 1}}`)
	agent.terminate()
	first.awaitGone(t)
	if second := p.claim(); second.AttemptCount != 1 {
		t.Errorf("the next attempt is number %d", second.AttemptCount)
	}
}

func TestWorkThatAlwaysTakesItsWorkerDownEndsDead(t *testing.T) {
	t.Parallel()
	p, agent, _ := holdOne(t, `{"claims": {"leaseMs": 1500, "maxAttempts": 2, "retryBaseMs": 1, "sweepCadenceMs": 50}}`)
	agent.kill()
	agent = p.startAgent(role("hold"))
	eventually(t, "the last attempt begins", func() bool { return p.claimOn("s").AttemptCount == 2 })
	agent.kill()
	eventually(t, "the claim is dead", func() bool { return p.claimOn("s").State == api.StateDead })
}

func TestACommandThatAlwaysCrashesEndsDead(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	g.configure(`{"claims": {"maxAttempts": 3, "retryBaseMs": 1}}`)
	p := g.install("p")
	g.end("s", "text")
	p.startAgent(role("crash"), "--until-idle").succeed()
	if claim := p.claimOn("s"); claim.State != api.StateDead || claim.AttemptCount != 3 || !strings.Contains(claim.LastError, "SIGKILL") {
		t.Errorf("got %+v", claim)
	}
	if info, err := g.admin.Session(t.Context(), "s"); err != nil || !info.Pinned {
		t.Errorf("the dead claim does not pin its session: %+v, %v", info, err)
	}
}

func TestAKilledGatewayLeavesNoCommandBehind(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	command, err := json.Marshal(role("hold"))
	check(t, err)
	manifest := `{id: "p", sessionConsumers: [{effectKind: "work"}], worker: {command: ` + string(command) + `}}`
	check(t, os.WriteFile(filepath.Join(dir, "openclaw.plugin.json"), []byte(manifest), 0o600))
	g := startGateway(t, "--plugin", dir)
	eventually(t, "the plugin is installed", func() bool {
		_, err := g.admin.Plugin(t.Context(), "p")
		return err == nil
	})
	g.end("s", "text")
	held := awaitHolder(g.process)
	g.kill()
	held.awaitGone(t)
}

func TestEachPluginHasAStateDirectoryOfItsOwn(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	plugins := []*plugin{g.install("../a:b"), g.install("../a:c")}
	g.end("s", "text")
	seen := map[string]bool{}
	for _, p := range plugins {
		dir := p.startAgent(role("getenv", "POSTLUDE_STATE_DIR"), "--until-idle").succeed()
		info, err := os.Stat(dir)
		if err != nil || info.Mode().Perm() != 0o700 || seen[dir] || filepath.Dir(dir) != filepath.Join(os.Getenv("XDG_STATE_HOME"), "postlude", "plugins") {
			t.Errorf("%s got %s: %v, %v", p.consumerID, dir, info, err)
		}
		seen[dir] = true
	}
}
