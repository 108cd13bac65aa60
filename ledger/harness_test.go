package ledger

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/store"
	"github.com/postlude-dev/postlude/store/storetest"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so it can override these.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.steps": "90", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

const pluginID = "p"

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// bench is a ledger on a real store, with a clock that only the test moves.
// It audits the rows after every transaction.
type bench struct {
	t     failer
	store *storetest.Store
	clock Clock
	cache Cache
	told  told
}

func newBench(t failer, s *storetest.Store) *bench {
	return &bench{t: t, store: s, clock: Clock{Now: 1_800_000_000_000}, told: told{ready: map[Ref]bool{}, leased: map[Ref]bool{}}}
}

// open starts a ledger whose plugin has one consumer, p:k, with these further members.
func open(t *testing.T, members string) *bench {
	b := newBench(t, storetest.Open(t))
	b.install(`{effectKind: "k", consumeLanes: ["*"], ` + members + `}`)
	return b
}

func (b *bench) try(fn func(*Ledger) error) error {
	b.t.Helper()
	var effects *Effects
	err := b.store.Update(background, func(tx *store.Tx) (err error) {
		effects, err = Run(tx, b.clock, &b.cache, fn)
		return err
	})
	if err == nil {
		b.told.follow(effects)
		b.view(func(l *Ledger) error { return audit(l, &b.told) })
	}
	return err
}

func (b *bench) do(fn func(*Ledger) error) {
	b.t.Helper()
	b.check(b.try(fn))
}

func (b *bench) view(fn func(*Ledger) error) {
	b.t.Helper()
	b.check(b.store.Peek(func(tx *store.Tx) error {
		_, err := Run(tx, b.clock, &b.cache, fn)
		return err
	}))
}

func (b *bench) check(err error) {
	if err != nil {
		b.t.Helper()
		b.t.Fatalf("%v", err)
	}
}

func (b *bench) install(consumers string) {
	b.t.Helper()
	manifest, err := config.ParseManifest(fmt.Appendf(nil, `{id: "p", configSchema: {type: "object"}, sessionConsumers: [%s]}`, consumers))
	b.check(err)
	b.do(func(l *Ledger) error { return dropResult(l.Install(manifest, api.InstallOptions{Force: true})) })
}

func (b *bench) configure(patch string) {
	b.do(func(l *Ledger) error { return dropResult(l.PatchConfig([]byte(patch))) })
}

func dropResult[T any](_ T, err error) error { return err }

// end sends a session with one entry for each byte of text, storing only what is new.
func (b *bench) end(header api.SessionHeader, text string) (ended api.SessionEnded, err error) {
	err = b.try(func(l *Ledger) error {
		stored, err := l.Stored(&header)
		if err != nil {
			return err
		}
		e := Ending{Header: header, Base: stored.Revision, Upload: b.store.NewUpload(background)}
		for i := range text {
			e.Digests = e.Digests.Add(xxhash.Sum64String(text[i:i+1]), 1)
		}
		e.Kept = e.Digests.commonPrefix(stored.Digests)
		if _, err := e.Upload.Write([]byte(text[e.Kept:])); err != nil {
			return err
		}
		if err := e.Upload.Finish(); err != nil {
			return err
		}
		ended, err = l.End(&e)
		return err
	})
	return ended, err
}

func (b *bench) send(id string) {
	b.t.Helper()
	b.check(dropResult(b.end(api.SessionHeader{SessionID: id}, "x")))
}

func textOf(l *Ledger, spans []Span) (text string) {
	for _, span := range spans {
		stored, err := l.tx.Source(span.Content).Bytes()
		if l.tx.Fail(err); err == nil {
			text += string(stored[span.Skip:][:span.Take])
		}
	}
	return text
}

// pass moves both clocks and does what the dispatcher would.
func (b *bench) pass(ms int64) {
	b.t.Helper()
	b.clock.Now, b.clock.Uptime = b.clock.Now+ms, b.clock.Uptime+ms
	b.do(func(l *Ledger) error {
		for _, ref := range sortedRefs(b.told.leased) {
			l.Reap(ref)
		}
		for l.AdvanceJob() {
		}
		for due := l.AdmitDue(); due != 0 && due <= l.Now(); {
			due = l.AdmitDue()
		}
		for l.Sweep() {
		}
		return nil
	})
}

// lease asks for the first claim in line of any consumer.
func (b *bench) lease() (decision Decision) {
	b.t.Helper()
	decision.Verdict = Refused
	b.do(func(l *Ledger) error {
		for _, consumer := range l.Catalog().Consumers {
			if offers := append(l.Ready(consumer.Num, false, 1), l.Ready(consumer.Num, true, 1)...); len(offers) > 0 {
				decision = l.Lease(offers[0].Ref, &api.ClaimRequest{})
				break
			}
		}
		return nil
	})
	return decision
}

func (b *bench) ack(claimID string, ack api.Ack) (acked api.Acked, err error) {
	err = b.try(func(l *Ledger) (err error) {
		acked, err = l.Ack(pluginID, claimID, &ack)
		return err
	})
	return acked, err
}

func (b *bench) settle(claim api.Claim, ack api.Ack) {
	b.t.Helper()
	b.check(dropResult(b.ack(claim.ClaimID, ack)))
}

func (b *bench) session(id string) (info api.SessionInfo) {
	b.view(func(l *Ledger) (err error) {
		info, err = l.DescribeSession(id)
		return err
	})
	return info
}
