//go:build linux

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
