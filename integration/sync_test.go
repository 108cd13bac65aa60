//go:build linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// attachStrace returns once the processes are traced. It skips the test where they cannot be.
func attachStrace(t *testing.T, traced []*process, flags ...string) *process {
	if err := exec.Command("strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skipf("strace does not run here: %v", err)
	}
	argv := append([]string{"strace", "-f"}, flags...)
	for _, p := range traced {
		argv = append(argv, "-p", fmt.Sprint(p.cmd.Process.Pid))
	}
	tracer := start(t, nil, argv...)
	eventually(t, "strace has attached", func() bool {
		if !tracer.running() {
			t.Skipf("strace may not attach here: %s", tracer.stderr.String())
		}
		return strings.Count(tracer.stderr.String(), "attached with") >= len(traced)
	})
	return tracer
}

func TestAGatewayJoinsThoughEachSyncIsSlow(t *testing.T) {
	t.Parallel()
	n := planNATS(t).start(syncAlways, "")
	c := gatewaysOn(t, 2, []*natsServer{n})
	c.nodes[0].restart()
	attachStrace(t, []*process{n.process}, "-o", os.DevNull, "-e", "trace=fsync,fdatasync", "-e", "inject=fsync,fdatasync:delay_enter=1100ms")
	c.nodes[1].restart()
}

func TestTheJournalIsSyncedBeforeTheAnswer(t *testing.T) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) {
		t.Parallel()
		g := startGateway(t)
		countSyncs(t, g, 1, g.process)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		c := startCluster(t)
		c.awaitWhole()
		countSyncs(t, c.writer().gateway, 2, c.nodes[0].process, c.nodes[1].process, c.nodes[2].process)
	})
}

// A line of strace: the thread, the call, the file behind its descriptor, and the rest.
var (
	tracedCall    = regexp.MustCompile(`^(\d+) +(\w+)\(\d+<([^>]*)>(.*)`)
	tracedResumal = regexp.MustCompile(`^(\d+) +<\.\.\. f(?:data)?sync resumed>.*= 0`)
)

// countSyncs ends sessions one at a time. Before each answer, that many files must have got its id, and then a finished sync.
func countSyncs(t *testing.T, g *gateway, copies int, nodes ...*process) {
	const sessions = 20
	log := filepath.Join(t.TempDir(), "trace")
	tracer := attachStrace(t, nodes, "-y", "-s", "4096", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", log)
	id := func(n int) string { return fmt.Sprintf("traced-%02d", n) }
	for n := range sessions {
		g.end(id(n), "text")
	}
	tracer.signal(syscall.SIGINT)
	tracer.wait()
	trace, err := os.ReadFile(log)
	check(t, err)

	answers, written, synced, syncing := 0, map[string]bool{}, map[string]bool{}, map[string]string{}
	for line := range strings.Lines(string(trace)) {
		if resumed := tracedResumal.FindStringSubmatch(line); resumed != nil && written[syncing[resumed[1]]] {
			synced[syncing[resumed[1]]] = true
		}
		call := tracedCall.FindStringSubmatch(line)
		if call == nil {
			continue
		}
		switch thread, name, file, rest := call[1], call[2], call[3], call[4]; {
		case strings.HasSuffix(name, "sync") && !written[file]:
			delete(syncing, thread)
		case strings.HasSuffix(name, "sync") && strings.Contains(rest, "= 0"):
			synced[file] = true
		case strings.HasSuffix(name, "sync"):
			syncing[thread] = file
		case !strings.Contains(rest, id(answers)):
		case strings.HasSuffix(file, ".blk"):
			written[file] = true
		case strings.Contains(rest, "200 OK"):
			if len(synced) < copies {
				t.Errorf("%s was answered after syncs of %v, want %d files", id(answers), synced, copies)
			}
			answers, written, synced, syncing = answers+1, map[string]bool{}, map[string]bool{}, map[string]string{}
		}
	}
	if answers != sessions {
		t.Errorf("the trace shows %d answers, want %d", answers, sessions)
	}
}
