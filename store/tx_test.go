package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errRolledBack = errors.New("rolled back")

// randomUpdate checks what it reads against a model, and sometimes fails.
func randomUpdate(model *map[string]string, random *rand.Rand) func(*Tx) error {
	return func(tx *Tx) error {
		draft := maps.Clone(*model)
		for range random.IntN(12) {
			if problem := randomStep(tx, draft, random); problem != "" {
				return errors.New(problem)
			}
		}
		if random.IntN(4) == 0 {
			return errRolledBack
		}
		*model = draft
		return nil
	}
}

func TestUpdatesSeeTheSealedGroupWheneverItLands(t *testing.T) {
	db, err := pebble.Open("", &pebble.Options{FS: vfs.NewMem()})
	check(t, err)
	defer db.Close()
	g, random, model := newGroup(db, new(heaps)), rand.New(rand.NewPCG(3, 4)), map[string]string{}
	land := func() {}
	for range 500 {
		for range random.IntN(4) {
			if random.IntN(4) == 0 {
				land()
			}
			if err := g.update(randomUpdate(&model, random)); !errors.Is(err, errRolledBack) {
				check(t, err)
			}
		}
		land()
		batch := db.NewBatch()
		g.cells.bytes += random.IntN(generationBytes) // so that the cache ages often
		_, opaque, err := g.close(batch)
		check(t, err)
		if land = sync.OnceFunc(func() { check(t, batch.Commit(pebble.NoSync)) }); opaque {
			land()
			g.settle()
		}
	}
}

// Random transactions, some of which fail, must read and leave exactly what a map would.
func TestTransactionsMatchAMap(t *testing.T) {
	r := newRig(t)
	random, model := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for range 150 {
		updates := slices.Repeat([]func(*Tx) error{randomUpdate(&model, random)}, 1+random.IntN(6))
		for _, err := range r.UpdateEach(t.Context(), updates) {
			if !errors.Is(err, errRolledBack) {
				check(t, err)
			}
		}
	}

	r.stop()
	r.remove("pebble")
	r.start()
	check(t, r.View(t.Context(), func(tx *Tx) error {
		if diff := cmp.Diff(listModel(model, ""), list(tx.Scan(row("")))); diff != "" {
			t.Errorf("rebuilt from the journal:\n%s", diff)
		}
		return nil
	}))
}

func randomStep(tx *Tx, model map[string]string, random *rand.Rand) (problem string) {
	prefix := string(rune('a' + random.IntN(3)))
	key := fmt.Sprintf("%s%03d", prefix, random.IntN(40))
	set := func(key string) {
		model[key] = fmt.Sprint(random.Int())
		tx.Set(row(key), []byte(model[key]))
	}
	switch random.IntN(20) {
	case 0:
		for i := range random.IntN(2 * fewRows) {
			set(fmt.Sprintf("%s%03d", prefix, i))
		}
	case 1:
		tx.DeletePrefix(row(prefix))
		maps.DeleteFunc(model, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
	case 2, 3, 4:
		popped := 0
		for key := range tx.Scan(row(prefix)) {
			if popped++; popped > 2*deepHeap {
				break
			}
			delete(model, string(key[1:]))
			tx.Delete(key)
		}
	case 5, 6, 7:
		return cmp.Diff(listModel(model, prefix), list(tx.Scan(row(prefix))))
	case 8:
		backwards := list(tx.Reverse(row(prefix), row(prefix).End()))
		slices.Reverse(backwards)
		return cmp.Diff(listModel(model, prefix), backwards)
	case 9, 10:
		delete(model, key)
		tx.Delete(row(key))
	case 11, 12, 13:
		return cmp.Diff(model[key], string(tx.Get(row(key))))
	default:
		set(key)
	}
	return ""
}

func list(rows Rows) []string {
	var listed []string
	for key, value := range rows {
		listed = append(listed, string(key[1:])+" "+string(value))
	}
	return listed
}

func listModel(model map[string]string, prefix string) (listed []string) {
	for key, value := range model {
		if strings.HasPrefix(key, prefix) {
			listed = append(listed, key+" "+value)
		}
	}
	slices.Sort(listed)
	return listed
}

func TestTheHeadOfAChurnedQueueIsFoundWithoutPassingItsPast(t *testing.T) {
	r := newRig(t)
	const passed = 2000
	r.update(func(tx *Tx) {
		for i := range uint64(passed + 1) {
			tx.Set(Table('q').Uint(i), nil)
		}
	})
	r.update(func(tx *Tx) {
		for i := range uint64(passed) {
			tx.Delete(Table('q').Uint(i))
		}
	})
	for range 2 {
		r.update(func(tx *Tx) { tx.First(Table('q')) })
	}
	r.update(func(tx *Tx) {
		head, _ := tx.First(Table('q'))
		if looked := tx.group.idle[0].Stats().InternalStats.PointCount; head.UintAt(1) != passed || looked > 2 {
			t.Errorf("found %d after looking at %d rows", head.UintAt(1), looked)
		}
	})
}

func TestABadUpdateFailsAlone(t *testing.T) {
	r := newRig(t)
	var hooks []string
	write := func(key string, then func(*Tx)) func(*Tx) error {
		return func(tx *Tx) error {
			tx.Set(row(key), []byte("written"))
			tx.OnCommit(func() { hooks = append(hooks, key) })
			then(tx)
			return nil
		}
	}
	errs := r.UpdateEach(t.Context(), []func(*Tx) error{
		write("first", func(*Tx) {}),
		write("panics", func(*Tx) { panic("oh no") }),
		write("huge", func(tx *Tx) { tx.Set(row("value"), make([]byte, MaxTxBytes)) }),
		write("last", func(*Tx) {}),
	})

	if errs[0] != nil || errs[1] == nil || api.CodeOf(errs[2]) != api.CodeTooLarge || errs[3] != nil {
		t.Errorf("errors: %v", errs)
	}
	if !slices.Equal(hooks, []string{"first", "last"}) {
		t.Errorf("hooks ran for %v", hooks)
	}
	r.want("first", "written")
	r.want("panics", "")
	r.want("huge", "")
	r.want("last", "written")
}

func TestConcurrentUpdatesRunOneAtATime(t *testing.T) {
	r := newRig(t)
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for range 20 {
				r.update(func(tx *Tx) { tx.Next(row("counter")) })
			}
		})
	}
	callers.Wait()
	r.want("counter", string(pack.Encode(new(Counter(32*20)))))
}

func TestAViewCannotWrite(t *testing.T) {
	r := newRig(t)
	if err := r.View(t.Context(), func(tx *Tx) error { tx.Set(row("a"), nil); return nil }); !errors.Is(err, errReadOnly) {
		t.Fatalf("got %v", err)
	}
}
