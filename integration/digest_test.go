//go:build linux || darwin

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

func runDigest(t *testing.T, data, plugin string) (digests int, printed string) {
	t.Helper()
	printed = start(t, []string{"POSTLUDE_DATA=" + data}, gatewayBinary, "run", "--plugin", plugin, "examples/sessions").succeed()
	return strings.Count(printed, "\n  asked "), printed
}

func TestTheREADMEsCommandDoesEachSessionOnce(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	digests, printed := runDigest(t, data, "examples/digest")
	if digests < 5 || !strings.Contains(printed, fmt.Sprintf("so far  %d sessions", digests)) || !strings.Contains(printed, " ×") {
		t.Errorf("the first run printed:\n%s", printed)
	}
	if digests, printed = runDigest(t, data, "examples/digest"); digests != 0 {
		t.Errorf("the second run printed:\n%s", printed)
	}
}

func TestRunUsesARunningGatewayAndACopiedPlugin(t *testing.T) {
	t.Parallel()
	g, copied := startGateway(t), t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS("../examples/digest")))
	digests, printed := runDigest(t, g.dir, copied)
	if status, err := g.admin.Consumer(t.Context(), "digest:digest"); err != nil || digests < 5 || status.Processed != int64(digests) {
		t.Errorf("got %+v and %v after:\n%s", status, err, printed)
	}
}

func TestDigestTotalsAreExactWithSeveralWorkers(t *testing.T) {
	t.Parallel()
	const sessions = 40
	g, digest := startGateway(t), filepath.Join(t.TempDir(), "digest")
	start(t, nil, "go", "build", "-C", "examples/digest", "-buildvcs=false", "-o", digest).succeed()
	manifest, err := os.ReadFile("../examples/digest/openclaw.plugin.json")
	check(t, err)
	p := g.installManifest(string(manifest))
	for i := range sessions {
		s := session(fmt.Sprint("s", i), "first", "second")
		s.Entries = append(s.Entries, api.Entry{Role: api.RoleAssistant, Kind: api.KindToolCall, Tool: "read", Text: "{}"})
		_, err := g.admin.EndSession(t.Context(), s)
		check(t, err)
	}

	flags := []string{"--concurrency", "3", "--until-idle", "--view", "full"}
	one, other := p.startAgent([]string{digest}, flags...), p.startAgent([]string{digest}, flags...)
	if printed := one.succeed() + other.succeed(); strings.Count(printed, "asked   first\n") != sessions {
		t.Errorf("the sessions were not printed once each:\n%s", printed)
	}
	var totals map[string]int
	check(t, json.Unmarshal([]byte(start(t, p.env(), agentBinary, "state", "get", "totals", "all").succeed()), &totals))
	if totals["sessions"] != sessions || totals["turns"] != 2*sessions || totals["toolCalls"] != sessions {
		t.Errorf("the totals are %v", totals)
	}
	if status := p.status(); status.Failures != 0 {
		t.Errorf("conflicts used attempts: %+v", status)
	}
}

// The example is a module of its own, which `go test ./...` does not enter.
func TestDigestsOwnTestsPass(t *testing.T) {
	t.Parallel()
	start(t, nil, "go", "test", "-C", "examples/digest", ".").succeed()
}
