package cli

import (
	"fmt"
	"iter"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

// sessionFlags select sessions.
type sessionFlags struct {
	Since moment  `placeholder:"TIME" help:"Only sessions that ended at or after this: a local date such as 2026-03-01, or how long ago, such as 7d."`
	Until moment  `placeholder:"TIME" help:"Only sessions that ended before this."`
	Lane  *string `placeholder:"LANE" help:"Only this lane, or a filter such as 'telegram:dm:*'. Write '(main)' for the main lane."`
}

func (f sessionFlags) Validate() error {
	if f.Until != 0 && f.Since >= f.Until {
		return fmt.Errorf("--since (%s) is not before --until (%s), so nothing can match",
			clock(int64(f.Since)), clock(int64(f.Until)))
	}
	return nil
}

func (f sessionFlags) filter() api.SessionFilter {
	return api.SessionFilter{LaneID: typedLane(f.Lane), Since: int64(f.Since), Until: int64(f.Until)}
}

// typedLane lets the main lane be named as tables show it, which a variable has no other way to do.
func typedLane(lane *string) *string {
	if lane != nil && *lane == laneName(lanes.Main) {
		return new(lanes.Main)
	}
	return lane
}

// limitFlag bounds a listing.
type limitFlag struct {
	Limit uint32 `default:"100" placeholder:"N" help:"The most rows to print, or 0 for all. Default: ${default}."`
}

// page asks for one row past the limit, which tells whether there are more.
func (f limitFlag) page() api.Page {
	if f.Limit == 0 {
		return api.Page{Limit: api.MaxBatch}
	}
	return api.Page{Limit: min(int(f.Limit)+1, api.MaxBatch)}
}

func gather[T any](f limitFlag, listing iter.Seq2[T, error]) (rows []T, more bool, err error) {
	for row, err := range listing {
		if err != nil {
			return nil, false, err
		}
		if f.Limit > 0 && len(rows) == int(f.Limit) {
			return rows, true, nil
		}
		rows = append(rows, row)
	}
	return rows, false, nil
}

func (c *console) offerMore(more bool) {
	if more {
		c.remark("There are more. Raise --limit, or give 0 for all.")
	}
}
