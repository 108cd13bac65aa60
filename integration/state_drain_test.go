//go:build linux || darwin

package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func init() { roles["drain"] = drainToFiles }

// drainToFiles appends each event's id to its lane's file, under a lock that it never waits for.
func drainToFiles(args []string) error {
	client, err := sdk.FromEnv()
	if err != nil {
		return err
	}
	options := sdk.DrainOptions[string]{Concurrency: 1, Lease: 2 * time.Second, Retry: api.RetryPolicy{MaxAttempts: 2, BaseMs: 1}, UntilIdle: true}
	return sdk.OpenQueue[string](client, api.QueueOptions{}).Drain(context.Background(), options, func(_ context.Context, e *sdk.Delivery[string]) error {
		if e.Payload == "crash" {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		file, err := os.OpenFile(filepath.Join(args[0], e.LaneKey), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			return sdk.Permanent(fmt.Errorf("another process is in this lane: %w", err))
		}
		time.Sleep(5 * time.Millisecond) // the work
		_, err = fmt.Fprintln(file, e.ID)
		return err
	})
}

func TestProcessesDrainEachLaneInTurnPastAnEventThatCrashesThem(t *testing.T) {
	t.Parallel()
	p, dir := startGateway(t).install("p"), t.TempDir()
	inbox, want := sdk.OpenQueue[string](p.Client, api.QueueOptions{}), map[string][]string{}
	for i := range 60 {
		id, lane, payload := fmt.Sprintf("%02d", i), fmt.Sprint("lane", i%2), "work"
		if i == 41 {
			payload = "crash"
		} else {
			want[lane] = append(want[lane], id)
		}
		_, err := inbox.Enqueue(t.Context(), id, payload, sdk.EnqueueOptions{LaneKey: lane})
		check(t, err)
	}

	var drains []*process
	for range 4 {
		drains = append(drains, start(t, p.env(), role("drain", dir)...))
	}
	var codes []int
	for _, drain := range drains {
		codes = append(codes, drain.wait())
	}
	if slices.Sort(codes); !slices.Equal(codes, []int{-1, -1, 0, 0}) {
		t.Errorf("the exit codes are %v, want two crashes", codes)
	}
	for lane, ids := range want {
		text, err := os.ReadFile(filepath.Join(dir, lane))
		if got := slices.Compact(strings.Fields(string(text))); !slices.Equal(got, ids) {
			t.Errorf("%s ran %v (%v)", lane, got, err)
		}
	}
	var dead []string
	for e, err := range inbox.Failed(t.Context()) {
		check(t, err)
		dead = append(dead, e.ID+" "+e.Reason)
	}
	if !slices.Equal(dead, []string{"41 " + api.ReasonRetryLimit}) {
		t.Errorf("the dead letters are %q", dead)
	}
}
