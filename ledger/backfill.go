package ledger

import (
	"slices"
	"strconv"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// keptBackfills is how many are listed before the finished ones are forgotten.
const keptBackfills = 100

// Plan is a backfill and how far its search has come.
type Plan struct {
	Report   api.Backfill
	Consumer uint64
	Filter   api.SessionFilter

	// The sessions still to look at: those named, and those from Next to Last.
	Named      []uint64
	Next, Last uint64
}

// Done reports whether every session has been looked at.
func (p *Plan) Done() bool { return len(p.Named) == 0 && p.Next > p.Last }

// progress is the part of a backfill that its claims touch.
type progress struct {
	Open, Cancelled int64
	Cancelling      bool
}

func (p *progress) Fields(c *pack.Codec) {
	pack.Number(c, &p.Open)
	pack.Number(c, &p.Cancelled)
	pack.Flag(c, &p.Cancelling)
}

func (l *Ledger) progress(backfill uint64) *progress {
	return l.progresses.get(l.tx, tableProgress, backfill)
}

func (l *Ledger) changedProgress(backfill uint64) *progress {
	return l.progresses.change(l.tx, tableProgress, backfill)
}

func backfillKey(num uint64) store.Key { return store.Table(tableBackfills).Uint(num) }

// PlanBackfill checks a request and changes nothing.
func (l *Ledger) PlanBackfill(request *api.BackfillRequest) (*Plan, error) {
	consumer, err := l.Catalog().Consumer(request.ConsumerID)
	if err != nil {
		return nil, err
	}
	if err := checkSessionIDs(request.SessionIDs); err != nil {
		return nil, err
	}
	plan := &Plan{
		Report:   api.Backfill{ConsumerID: request.ConsumerID, State: api.BackfillPlanned, Replay: request.Replay, CreatedAt: l.clock.Now},
		Consumer: consumer.Num, Filter: request.SessionFilter, Next: 1,
	}
	if request.SessionIDs == nil {
		plan.Last = l.totals().Sessions
	}
	for _, id := range request.SessionIDs {
		s, err := l.knownSession(id)
		if err != nil {
			return nil, err
		}
		plan.Named = append(plan.Named, s.Num)
	}
	slices.Sort(plan.Named)
	plan.Named = slices.Compact(plan.Named)
	return plan, checkFilter(&plan.Filter)
}

// Estimate counts what one step of a plan would do.
func (l *Ledger) Estimate(plan *Plan) { l.search(plan, func(*session, *Consumer, task) {}) }

// StartBackfill stores a plan and begins to create its claims. It returns the backfill's id.
func (l *Ledger) StartBackfill(plan *Plan) string {
	l.forgetBackfills()
	num := l.nextSerial(tableBackfills)
	plan.Report.ID = strconv.FormatUint(num, 10)
	l.saveJSON(backfillKey(num), plan)
	l.startJob(jobBackfill, num)
	return plan.Report.ID
}

func (l *Ledger) queueBackfill(num uint64) (more bool) {
	var plan Plan
	if !l.decodeJSON(l.tx.Get(backfillKey(num)), &plan) || l.progress(num).Cancelling {
		return false
	}
	l.search(&plan, func(s *session, consumer *Consumer, work task) {
		work.Backfill = num
		l.contend(s)
		l.createClaim(s, consumer, work)
	})
	l.saveJSON(backfillKey(num), plan)
	return !plan.Done()
}

// search looks at one step's worth of sessions.
func (l *Ledger) search(plan *Plan, found func(*session, *Consumer, task)) {
	consumer := l.Catalog().byNum[plan.Consumer]
	for looked := 0; looked < stepRows && !plan.Done(); looked++ {
		num := plan.Next
		if len(plan.Named) > 0 {
			num, plan.Named = plan.Named[0], plan.Named[1:]
		} else {
			plan.Next++
		}
		s := l.session(num)
		if consumer.Retired || s.Purged || !s.matches(&plan.Filter) || !consumer.allows(s) {
			continue
		}
		work, unread := l.unread(s, consumer, plan.Report.Replay)
		if unread && s.pruned() {
			plan.Report.Pruned++
		} else if unread {
			plan.Report.Sessions++
			plan.Report.Bytes += work.Bytes
			found(s, consumer, work)
		}
	}
}

// unread spans the entries of a session's latest revision that a consumer has
// not been given. For a replay, only what it is still to work on counts as given.
func (l *Ledger) unread(s *session, consumer *Consumer, replay bool) (work task, found bool) {
	given := map[int][]task{}
	for c := range l.claimsUnder(sessionClaims(s).Uint(consumer.Num)) {
		missed := c.Release == byBackstop || c.Release == byCancellation
		if c.Phase.active() || !replay && !missed {
			given[c.Revision] = append(given[c.Revision], c.task)
		}
	}

	var (
		read    []bool
		digests Digests
	)
	for number, r := range l.revisions(s, s.Revision) {
		read, digests = append(read[:r.From-1], make([]bool, r.Digests.Len())...), r.applyTo(digests)
		for _, t := range given[number] {
			for i := t.From - 1; i < t.To; i++ {
				read[i] = true
			}
		}
	}
	first, end := slices.Index(read, false), len(read)
	if first < 0 {
		return task{}, false
	}
	for read[end-1] {
		end--
	}
	return task{Revision: s.Revision, From: first + 1, To: end, Bytes: digests.Slice(first, end).bytes(), Outcome: s.Outcome}, true
}

// CancelBackfill releases a backfill's pending claims. Leases run their course.
func (l *Ledger) CancelBackfill(id string) error {
	num, plan, err := l.findBackfill(id)
	if err == nil {
		l.changedProgress(num).Cancelling = true
		l.tx.Delete(jobKey(jobBackfill, num))
		l.recheck(plan.Consumer)
	}
	return err
}

// AdvanceBackfill takes the next step of queueing or cancelling, if any, and describes the backfill.
func (l *Ledger) AdvanceBackfill(id string) (api.Backfill, error) {
	num, plan, err := l.findBackfill(id)
	if err != nil {
		return api.Backfill{}, err
	}
	if l.advance(jobBackfill, num); l.progress(num).Cancelling {
		l.advance(jobRecheck, plan.Consumer)
	}
	return l.describeBackfill(num, l.tx.Get(backfillKey(num))), nil
}

// Backfills lists the backfills, newest first.
func (l *Ledger) Backfills() (list api.BackfillList) {
	for key, value := range l.tx.Reverse(store.Table(tableBackfills), store.Table(tableBackfills).End()) {
		if b := l.describeBackfill(key.UintAt(1), value); b.Sessions > 0 || b.State == api.BackfillQueueing {
			list.Backfills = append(list.Backfills, b)
		}
	}
	return list
}

func (l *Ledger) findBackfill(id string) (uint64, *Plan, error) {
	plan := new(Plan)
	num, err := strconv.ParseUint(id, 10, 64)
	if err != nil || !l.decodeJSON(l.tx.Get(backfillKey(num)), plan) {
		return 0, nil, api.Errorf(api.CodeNotFound, "there is no backfill %q", id)
	}
	return num, plan, nil
}

func (l *Ledger) describeBackfill(num uint64, stored []byte) api.Backfill {
	var plan Plan
	l.decodeJSON(stored, &plan)
	b, p := plan.Report, l.progress(num)
	switch b.Open, b.Cancelled = p.Open, p.Cancelled; {
	case p.Cancelling && l.tx.Get(jobKey(jobRecheck, plan.Consumer)) != nil:
		b.State = api.BackfillCancelling
	case p.Cancelling:
		b.State = api.BackfillCancelled
	case plan.Done():
		b.State = api.BackfillQueued
	default:
		b.State = api.BackfillQueueing
	}
	return b
}

func (l *Ledger) forgetBackfills() {
	newest := max(l.lastSerial(tableBackfills), keptBackfills)
	for key := range l.tx.Range(store.Table(tableBackfills), backfillKey(newest-keptBackfills+1)) {
		if num := key.UintAt(1); l.progress(num).Open == 0 && l.tx.Get(jobKey(jobBackfill, num)) == nil {
			l.tx.Delete(key)
			l.tx.Delete(store.Table(tableProgress).Uint(num))
		}
	}
}
