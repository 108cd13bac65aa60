package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/postlude-dev/postlude/internal/source"
)

// itemsAtOnce is how many are sent between two savings of the cursor.
const itemsAtOnce = 1000

var errVoided = errors.New("the gateway lost data while sessions were being sent")

// Scan looks at every path once, and sends the sessions that have ended. After
// an error, the next scan does what this one left.
func (w *Watcher) Scan(ctx context.Context) error {
	defer w.opener.Close()
	now := w.Now()
	if w.reportedAt.IsZero() {
		w.reportedAt = now
	}
	w.readNotices()
	if err := w.list(ctx, now); err != nil {
		return err
	}
	// Nothing is sent on the word of a receipt that the gateway has not just honoured.
	if slices.ContainsFunc(w.roots, func(r *root) bool { return len(w.due(r, now)) > 0 }) || w.owesReport(now) {
		voided, err := w.report(ctx)
		if err != nil {
			return err
		}
		for _, r := range w.roots {
			if voided {
				r.sight(w.cursor.Stamps, now)
			}
			if err := w.send(ctx, r, now); err != nil {
				return err
			}
		}
	}
	return w.dropNotices(now)
}

func (w *Watcher) list(ctx context.Context, now time.Time) (err error) {
	for _, r := range w.roots {
		paths := []string{r.Path}
		if r.Path == hookedPath {
			paths = w.unlistedPaths()
		}
		if r.listing, err = source.List(ctx, &w.opener, paths, w.Import.Exclude, now.Add(-w.Idle)); err != nil {
			return err
		}
		r.LastScanAt = now.UnixMilli()
		r.sight(w.cursor.Stamps, now)
		w.matchNotices(r)
	}
	w.forgetVanished()
	w.cursor.setPlaces(w.opener.Places())
	return w.cursor.save()
}

func (w *Watcher) forgetVanished() {
	vanished := maps.Clone(w.cursor.Stamps)
	for _, r := range w.roots {
		if len(r.listing.Report.Refused) > 0 {
			return // they may only be out of sight
		}
		for _, item := range r.listing.Items {
			delete(vanished, item.Name())
		}
	}
	for name := range vanished {
		w.cursor.setStamp(name, stamp{})
	}
}

// due returns the versions to send now, oldest first.
func (w *Watcher) due(r *root, now time.Time) (due []version) {
	hooked := w.hookedItems()
	for v, s := range r.pending {
		end := s.end(v.over, w.Idle)
		if !hooked[v.name] && end.After(now) || now.Sub(s.refusedAt) < min(w.Idle, retryAfter) {
			continue
		}
		_, resumed := w.cursor.Stamps[v.name]
		s.item.StoreOnly = !hooked[v.name] && !resumed && end.UnixMilli() <= r.FirstScanAt
		due = append(due, v)
	}
	slices.SortFunc(due, func(a, b version) int { return source.ByAge(r.pending[a].item, r.pending[b].item) })
	return due
}

func (w *Watcher) send(ctx context.Context, r *root, now time.Time) error {
	for versions := range slices.Chunk(w.due(r, now), itemsAtOnce) {
		var some source.Listing
		for _, v := range versions {
			some.Items = append(some.Items, r.pending[v].item)
		}
		report, err := some.Send(ctx, w.client, &w.opener, w.Import)
		w.account(r, report)
		if err != nil {
			return err
		}
		for _, v := range versions {
			if s := r.pending[v]; s.item.Refusal != "" {
				s.refusal, s.refusedAt = s.item.Refusal, now
			} else {
				w.cursor.setStamp(v.name, stampOf(s.item))
				delete(r.pending, v)
			}
		}
		if voided, err := w.report(ctx); err != nil {
			return err
		} else if voided {
			return errVoided
		}
	}
	return nil
}

func (w *Watcher) account(r *root, report *source.Report) {
	for _, skipped := range report.Skipped {
		w.Logger.Debug("skipped", "path", skipped.Path, "reason", skipped.Reason)
	}
	if report.DamagedLines+report.UnknownRecords > 0 {
		w.Logger.Warn("some records were left out", "source", r.Path, "damaged", report.DamagedLines, "unknown", report.UnknownRecords)
	}
	r.Masked += report.Masked.Total()
	if report.New+report.Revised > 0 {
		r.LastSessionAt = w.Now().UnixMilli()
		w.Logger.Info("sent sessions", "source", r.Path, "new", report.New, "revised", report.Revised,
			"unknownLane", report.UnknownLane, "masked", report.Masked.Total())
	}
}
