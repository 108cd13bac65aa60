//go:build linux || darwin

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/hosttest"
)

func init() {
	// summariser calls an agent, which leaves a session of its own in the watched folder.
	roles["summariser"] = func(args []string) error {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		session := hosttest.Claude{ID: fmt.Sprint("summary-", os.Getpid()), Dir: dir, At: time.Now()}
		return os.WriteFile(filepath.Join(args[0], session.ID+".jsonl"), []byte(session.Said("Summarise this.")), 0o600)
	}
}

// say adds to a Claude Code session in a folder, and returns its file.
func say(t testing.TB, dir, id, text string) string {
	t.Helper()
	path := filepath.Join(dir, id+".jsonl")
	hosttest.Append(t, path, hosttest.Claude{ID: id, At: time.Now()}.Said(text), time.Now())
	return path
}

// hook runs the end hook as a host does, which leaves its stdin open.
func hook(t testing.TB, dataDir, id, path string, env ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), gatewayBinary, "hook", "--data", dataDir)
	cmd.Env = append(os.Environ(), env...)
	stdin, err := cmd.StdinPipe()
	check(t, err)
	_, err = fmt.Fprintf(stdin, `{"session_id": %q, "transcript_path": %q, "hook_event_name": "SessionEnd", "reason": "other"}`, id, path)
	check(t, err)
	if said, err := cmd.CombinedOutput(); err != nil || len(said) > 0 {
		t.Fatalf("the hook said %q: %v", said, err)
	}
}

func (g *gateway) awaitRevision(id string, revision int) (info api.SessionInfo) {
	g.t.Helper()
	eventually(g.t, fmt.Sprint(id, " has revision ", revision), func() bool {
		info, _ = g.admin.Session(g.t.Context(), id)
		return info.Revision == revision
	})
	return info
}

func (g *gateway) awaitScan() {
	g.t.Helper()
	eventually(g.t, "a watcher has reported", func() bool {
		watchers, err := g.admin.Watchers(g.t.Context())
		return err == nil && len(watchers) > 0
	})
}

func TestAHookIsServedWhetherTheGatewayIsUpOrDown(t *testing.T) {
	g, dir := startGateway(t), t.TempDir()
	hook(t, g.dir, "up", say(t, dir, "up", "a"))
	g.awaitRevision("up", 1)
	g.kill()
	hook(t, g.dir, "own", say(t, dir, "own", "b"), "POSTLUDE_WORKER=1")
	hook(t, g.dir, "down", say(t, dir, "down", "c"))
	g.restart()
	g.awaitRevision("down", 1)
	said := start(t, nil, gatewayBinary, "import", "--data", g.dir, dir).succeed()
	if !strings.Contains(said, "own.jsonl: a plugin's command started this session") || !strings.Contains(said, "0 new") {
		t.Errorf("the import said:\n%s", said)
	}
}

func TestASummariserIsNotFedItsOwnSessions(t *testing.T) {
	dir, plugin := t.TempDir(), t.TempDir()
	argv := role("summariser", dir)
	manifest := fmt.Sprintf(`{id: "p", sessionConsumers: [{effectKind: "e"}], worker: {command: [%q, %q, %q, %q]}}`, argv[0], argv[1], argv[2], argv[3])
	check(t, os.WriteFile(filepath.Join(plugin, "openclaw.plugin.json"), []byte(manifest), 0o600))
	g := startGateway(t, "--watch", dir, "--idle", "50ms", "--plugin", plugin)
	g.awaitScan()
	// The second session is younger than the first one's summary, so by then that has been judged.
	for _, id := range []string{"first", "second"} {
		say(t, dir, id, "hello")
		eventually(t, id+" is processed", func() bool {
			claims := g.awaitRevision(id, 1).Claims
			return len(claims) == 1 && claims[0].State == api.StateProcessed
		})
	}
	status, err := g.admin.Status(t.Context())
	check(t, err)
	if summaries, _ := filepath.Glob(filepath.Join(dir, "summary-*")); len(summaries) != 2 || status.Sessions != 2 {
		t.Errorf("%d summaries and %d sessions, want 2 of each", len(summaries), status.Sessions)
	}
}

func TestWatchFindsTheHostsAndSurvivesAKill(t *testing.T) {
	g, home := startGateway(t), t.TempDir()
	_, err := g.admin.InstallPlugin(t.Context(), "p", []byte(`{id: "p", sessionConsumers: [{effectKind: "e"}]}`), api.InstallOptions{})
	check(t, err)
	env := []string{"HOME=" + home, "XDG_STATE_HOME=" + t.TempDir(), "CLAUDE_CONFIG_DIR=", "CODEX_HOME=", "OPENCLAW_STATE_DIR=", "PI_CODING_AGENT_DIR=",
		"POSTLUDE_URL=" + g.url, "POSTLUDE_TOKEN=" + g.token(api.TokenRequest{Role: api.TokenHost}), "POSTLUDE_IDLE=50ms"}
	start(t, env, gatewayBinary, "watch").refuse("name the folder to watch")

	projects := filepath.Join(home, ".claude/projects/shop")
	say(t, projects, "s", "a")
	store := hosttest.NewStore(t, filepath.Join(home, ".openclaw/agents/main"))
	watcher := start(t, env, gatewayBinary, "watch")
	g.awaitRevision("s", 1)
	start(t, env, gatewayBinary, "watch").refuse("in use by another watcher")
	watcher.kill()
	if log := watcher.stderr.String(); !strings.Contains(log, "found Claude Code") || !strings.Contains(log, "did not find pi") {
		t.Errorf("the watcher said:\n%s", log)
	}

	say(t, projects, "s", "b")
	store.Begin("chat", "agent:main:main", "", time.Now())
	store.Add("chat", time.Now(), hosttest.Message("user", "c"))
	watcher = start(t, env, gatewayBinary, "watch")
	if g.awaitRevision("s", 2); len(g.awaitRevision("chat", 1).Claims) != 1 {
		t.Error("a session that ended while the watcher was down gave no work")
	}
	if said := start(t, nil, gatewayBinary, "status", "--data", g.dir).succeed(); !strings.Contains(said, filepath.Dir(projects)) {
		t.Errorf("the status is:\n%s", said)
	}
	watcher.terminate()
	start(t, append(env, "POSTLUDE_TOKEN=revoked"), gatewayBinary, "watch").refuse("POSTLUDE_TOKEN")
}

// BenchmarkHook times the whole process, with no gateway.
func BenchmarkHook(b *testing.B) {
	data := b.TempDir()
	for b.Loop() {
		hook(b, data, "s", "/logs/s.jsonl")
	}
}
