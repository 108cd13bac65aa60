//go:build linux

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

// smallDisk mounts a file system of its own. fill takes all but that many of its free bytes, until free is called.
func smallDisk(t *testing.T) (dir string, fill func(leave int64), free func()) {
	root := t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, "size=128m"); err != nil {
		t.Skipf("no tmpfs can be mounted: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(root, syscall.MNT_DETACH)) })
	ballast, err := os.Create(filepath.Join(root, "ballast"))
	check(t, err)
	t.Cleanup(func() { _ = ballast.Close() })
	fill = func(leave int64) {
		for block := make([]byte, 256<<10); ; {
			var usage syscall.Statfs_t
			check(t, syscall.Statfs(root, &usage))
			if _, err := ballast.Write(block); errors.Is(err, syscall.ENOSPC) || leave > 0 && int64(usage.Bavail)*usage.Bsize <= leave {
				return
			}
		}
	}
	return filepath.Join(root, "data"), fill, func() { check(t, ballast.Truncate(0)) }
}

func wantDiskFull(t *testing.T, g *gateway) {
	t.Helper()
	eventually(t, "writes are refused for the disk's sake", func() bool {
		_, err := g.admin.WithRetryBudget(0).EndSession(t.Context(), session("refused", "text"))
		if err == nil {
			t.Fatal("a full disk took a session")
		}
		return api.CodeOf(err) == api.CodeUnavailable && strings.Contains(err.Error(), "disk is full")
	})
}

func TestAFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	dir, fill, free := smallDisk(t)
	g := &gateway{dir: dir}
	g.serve(t, reserveAddress(t))
	s := stock(g)
	g.install("other")

	fill(20 << 20)
	eventually(t, "status says so", func() bool { return strings.Contains(g.command("status").succeed(), "(full)") })
	wantDiskFull(t, g)
	_, err := g.admin.RemovePlugin(t.Context(), "other", api.RemoveOptions{}) // what frees space goes on
	check(t, err)

	fill(0)
	wantDiskFull(t, g)
	_, err = g.admin.Session(t.Context(), "small")
	check(t, err)

	free()
	s.verify(g, true)
	g.end("after", "text")
	g.kill()
	g.restart()
	if _, err := g.admin.Session(t.Context(), "refused"); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("the refused session gave %v", err)
	}
}

func TestAClusterOutlastsOneFullDisk(t *testing.T) {
	t.Parallel()
	c := planCluster(t, 3, nil)
	fills, frees := map[*member]func(int64){}, map[*member]func(){}
	for _, m := range c.nodes {
		m.dir, fills[m], frees[m] = smallDisk(t)
	}
	c.start().awaitWhole()
	s := stock(c.gateway)
	full := c.writer()
	fills[full](0)
	for i := range 20 {
		c.end(fmt.Sprint("meanwhile-", i), "text")
		_, err := c.admin.Session(t.Context(), "small")
		check(t, err)
		s.texts[fmt.Sprint("meanwhile-", i)] = "text"
	}

	frees[full]()
	c.awaitWhole()
	c.others(full)[0].kill()
	c.writer()
	s.verify(c.gateway, true)
}

func TestADamagedJournalStopsTheGateway(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	for _, id := range []string{"first", "second", "third"} {
		g.end(id, "the text of the "+id)
	}
	g.kill()
	block := filepath.Join(findFolder(t, g.dir, "POSTLUDE_JOURNAL"), "msgs", "1.blk")
	content, err := os.ReadFile(block)
	check(t, err)
	check(t, os.WriteFile(block, bytes.Replace(content, []byte("second"), []byte("sec0nd"), 1), 0o600))
	start(t, nil, gatewayBinary, "serve", "--data", g.dir, "--listen", "127.0.0.1:0").refuse("was confirmed")

	check(t, os.RemoveAll(filepath.Join(g.dir, "pebble")))
	g.restart()
	_, err = g.admin.Session(t.Context(), "first")
	check(t, err)
}

func TestTheJournalIsSyncedBeforeTheAnswer(t *testing.T) {
	t.Parallel()
	if err := exec.Command("strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skipf("strace does not run here: %v", err)
	}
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
	argv := []string{"strace", "-f", "-y", "-s", "4096", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", log}
	for _, node := range nodes {
		argv = append(argv, "-p", fmt.Sprint(node.cmd.Process.Pid))
	}
	tracer := start(t, nil, argv...)
	eventually(t, "strace has attached", func() bool {
		if !tracer.running() {
			t.Skipf("strace may not attach here: %s", tracer.stderr.String())
		}
		return strings.Count(tracer.stderr.String(), "attached with") >= len(nodes)
	})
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
