package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/internal/source"
)

const (
	redrawEvery       = 100 * time.Millisecond
	progressLineEvery = 5 * time.Second
	backlogLineEvery  = 30 * time.Second
)

// progress shows an import on stderr: as a bar on a terminal, else as a line now and then.
func (c *console) progress() (show func(source.Progress), finish func()) {
	if !isTerminal(c.Stderr) {
		last := time.Now()
		return func(p source.Progress) {
			if time.Since(last) >= progressLineEvery {
				last = time.Now()
				c.remark("Importing: %d of %s, %s of %s", p.FilesDone, count(p.FilesTotal, "file"), size(p.BytesDone), size(p.BytesTotal))
			}
		}, func() {}
	}
	bar := progressbar.NewOptions64(1,
		progressbar.OptionSetWriter(c.Stderr), progressbar.OptionThrottle(redrawEvery), progressbar.OptionSetWidth(20),
		progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionClearOnFinish())
	// A bar that cannot be drawn is no reason to stop the import.
	return func(p source.Progress) {
		bar.ChangeMax64(p.BytesTotal + 1) // full only at finish, when the gateway has confirmed it all
		bar.Describe(fmt.Sprintf("Importing %d/%d", p.FilesDone, p.FilesTotal))
		_ = bar.Set64(p.BytesDone)
	}, func() { _ = bar.Finish() }
}

// showBacklog says now and then what a plugin has left, since a run may wait long on a limit or a cooldown.
func (op *operator) showBacklog(ctx context.Context, plugin string) (stop func()) {
	return background(ctx, func(ctx context.Context) {
		for pause.For(ctx, backlogLineEvery) {
			consumers, _ := op.consumersOf(ctx, plugin) // the workers report a gateway in trouble
			for _, c := range consumers {
				if !c.Settled() {
					op.remark("Working: %s has %d pending and %d leased (%s)", c.ConsumerID, c.Pending, c.Leased, consumerState(c))
				}
			}
		}
	})
}
