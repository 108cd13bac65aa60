package source

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/secrets"
	"github.com/postlude-dev/postlude/internal/transcript"
	"github.com/postlude-dev/postlude/lanes"
)

// Report says what an import did.
type Report struct {
	Files int `json:"files"` // transcript files, and sessions of stores, that were read to their end

	New       int `json:"new"`
	Revised   int `json:"revised"`
	Duplicate int `json:"duplicate"`
	// UnknownLane counts those of them whose session key was not found. Only a
	// consumer of the lanes "*" gets them.
	UnknownLane int `json:"unknownLane"`
	// SessionIDs holds each session that the gateway confirmed, once, sorted.
	SessionIDs []string `json:"sessionIds"`

	// Masked counts the credentials that were masked, by kind.
	Masked secrets.Counts `json:"masked"`

	DamagedLines   int `json:"damagedLines"`
	UnknownRecords int `json:"unknownRecords"`

	// Skipped files had nothing to send. Refused ones had, or may have had.
	Skipped []Omission `json:"skipped"`
	Refused []Omission `json:"refused"`
	// Warnings are about stores that were read, but perhaps not in full.
	Warnings []Omission `json:"warnings"`
}

// Omission is a file, or one session of it, that was not imported.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Progress says how far an import has come. Bytes are those on disk.
type Progress struct {
	BytesDone, BytesTotal int64
	FilesDone, FilesTotal int
}

// tally builds a Report and reports progress, for many goroutines.
type tally struct {
	mu         sync.Mutex
	report     Report
	progress   Progress
	onProgress func(Progress)
}

func (t *tally) skip(item *Item, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Skipped = append(t.report.Skipped, Omission{item.Name(), reason})
}

func (t *tally) warn(item *Item, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Warnings = append(t.report.Warnings, Omission{item.Name(), reason})
}

func (t *tally) refuse(item *Item, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	item.Refusal = reason(err)
	t.report.Refused = append(t.report.Refused, Omission{item.Name(), item.Refusal})
}

// reason words an error without its path, which is told beside it.
func reason(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}

func (t *tally) read(stats transcript.Stats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Files++
	t.report.DamagedLines += stats.Damaged
	t.report.UnknownRecords += stats.Unknown
}

func (t *tally) confirmed(header *api.SessionHeader, ended api.SessionEnded, masked secrets.Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case ended.Duplicate:
		t.report.Duplicate++
	case ended.Revision > 1:
		t.report.Revised++
	default:
		t.report.New++
	}
	for kind, count := range masked {
		if t.report.Masked == nil {
			t.report.Masked = secrets.Counts{}
		}
		t.report.Masked[kind] += count
	}
	if header.LaneID != nil && *header.LaneID == lanes.Unknown {
		t.report.UnknownLane++
	}
	t.report.SessionIDs = append(t.report.SessionIDs, header.SessionID)
}

func (t *tally) advance(bytes int64, files int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress.BytesDone += bytes
	t.progress.FilesDone += files
	if t.onProgress != nil {
		t.onProgress(t.progress)
	}
}

// finish puts the report in an order that does not depend on timing.
func (t *tally) finish() *Report {
	r := &t.report
	slices.Sort(r.SessionIDs)
	r.SessionIDs = slices.Compact(r.SessionIDs)
	for _, list := range [][]Omission{r.Skipped, r.Refused} {
		slices.SortFunc(list, func(a, b Omission) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Reason, b.Reason))
		})
	}
	return r
}
