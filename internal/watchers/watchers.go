// Package watchers keeps what watchers report about the paths that they follow.
package watchers

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

const (
	tableWatchers = store.TableWatchers // id: watcherRow, as JSON

	listedMs = int64(30 * 24 * time.Hour / time.Millisecond)
)

type watcherRow struct {
	api.Watcher
	// FirstScans outlive a path's removal, so that putting it back catches up.
	FirstScans map[string]int64 `json:"firstScans"`
}

// Report stores a report, and returns what is now held of its watcher.
func Report(l *ledger.Ledger, report *api.Watcher) (api.Watcher, error) {
	if err := check(report); err != nil {
		return api.Watcher{}, err
	}
	key, row := store.Table(tableWatchers).Text(report.ID), watcherRow{FirstScans: map[string]int64{}}
	if stored := l.Tx().Get(key); stored != nil {
		if err := json.Unmarshal(stored, &row); err != nil {
			return api.Watcher{}, err
		}
	}
	receipt, shown := row.Receipt, report.Receipt
	if receipt.Epoch == "" || shown.Epoch != receipt.Epoch || shown.Serial > receipt.Serial {
		receipt = api.Receipt{Epoch: rand.Text()}
	}
	receipt.Serial++
	sources := slices.Clone(report.Sources)
	for i := range sources {
		source := &sources[i]
		source.FirstScanAt = cmp.Or(row.FirstScans[source.Path], source.FirstScanAt)
		row.FirstScans[source.Path] = source.FirstScanAt
		for _, before := range row.Sources {
			if before.Path == source.Path {
				source.LastSessionAt = max(source.LastSessionAt, before.LastSessionAt)
			}
		}
	}
	row.Watcher = api.Watcher{ID: report.ID, Machine: report.Machine, Receipt: receipt, ReportedAt: l.Now(), Sources: sources}
	encoded, err := json.Marshal(&row, api.Lenient)
	l.Tx().Set(key, encoded)
	return row.Watcher, err
}

func check(w *api.Watcher) error {
	tooLong := func(text string) bool { return len(text) > api.MaxErrorBytes }
	switch {
	case w.ID == "":
		return api.Invalidf("id is required")
	case max(len(w.ID), len(w.Machine)) > api.MaxIDBytes:
		return api.Errorf(api.CodeTooLarge, "id and machine may have at most %d bytes", api.MaxIDBytes)
	case len(w.Sources) > api.MaxSources:
		return api.Errorf(api.CodeTooLarge, "sources has %d items, and the limit is %d: watch a folder above them", len(w.Sources), api.MaxSources)
	}
	for _, source := range w.Sources {
		if len(source.Problems) > api.MaxSourceProblems || tooLong(source.Path) || slices.ContainsFunc(source.Problems, tooLong) {
			return api.Errorf(api.CodeTooLarge, "a source may have at most %d problems, and its path and each problem at most %d bytes",
				api.MaxSourceProblems, api.MaxErrorBytes)
		}
	}
	return nil
}

// List returns the watchers that have reported lately, by machine.
func List(l *ledger.Ledger) (list api.WatcherList, err error) {
	for _, stored := range l.Tx().Scan(store.Table(tableWatchers)) {
		var row watcherRow
		if err := json.Unmarshal(stored, &row); err != nil {
			return list, err
		}
		if row.ReportedAt > l.Now()-listedMs {
			list.Watchers = append(list.Watchers, row.Watcher)
		}
	}
	slices.SortFunc(list.Watchers, func(a, b api.Watcher) int {
		return cmp.Or(cmp.Compare(a.Machine, b.Machine), cmp.Compare(b.ReportedAt, a.ReportedAt))
	})
	return list, nil
}
