package kv

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
	"github.com/postlude-dev/postlude/store/storetest"
)

const epoch = 1_800_000_000_000

// rig makes calls in their wire form on a real store, with a clock that the test sets.
type rig struct {
	*storetest.Store
	t     testing.TB
	owner Owner
	now   int64
}

func newRig(t testing.TB) *rig {
	return &rig{Store: storetest.Open(t), t: t, owner: Owner{Num: 1, ID: "p"}, now: epoch}
}

func (r *rig) call(kind api.StateKind, method, body string, blob io.Reader) (answer Answer, err error) {
	call, err := Parse(kind, method, []byte(body))
	if err != nil {
		return answer, err
	}
	if call.Accepts > 0 {
		call.Upload = r.NewUpload(r.t.Context())
		defer call.Upload.Abandon()
		_, err := io.Copy(call.Upload, io.LimitReader(blob, call.Accepts+1))
		r.check(err)
		r.check(call.Upload.Finish())
	}
	transact := r.View
	if call.Writes {
		transact = r.Update
	}
	err = transact(r.t.Context(), func(tx *store.Tx) (err error) {
		answer, err = call.Run(tx, r.owner, r.now)
		return err
	})
	return answer, err
}

// handle is one store of a rig.
type handle struct {
	*rig
	kind    api.StateKind
	options string
}

// try makes a call whose members, apart from the store, are given as a format.
func (h handle) try(method, members string, args ...any) (Answer, error) {
	body := strings.TrimSuffix(`{"store":`+h.options+","+fmt.Sprintf(members, args...), ",") + "}"
	return h.call(h.kind, method, body, strings.NewReader("bytes"))
}

func (h handle) do(method, members string, args ...any) string {
	h.t.Helper()
	answer, err := h.try(method, members, args...)
	h.check(err)
	return string(answer.Value)
}

func (h handle) want(want, method, members string, args ...any) {
	h.t.Helper()
	if got := h.do(method, members, args...); got != want {
		h.t.Fatalf("%s: got %.200s, want %s", method, got, want)
	}
}

func (h handle) refuses(want api.Code, method, members string, args ...any) {
	h.t.Helper()
	if _, err := h.try(method, members, args...); api.CodeOf(err) != want {
		h.t.Fatalf("%s: got %s (%v), want %s", method, api.CodeOf(err), err, want)
	}
}

func (r *rig) update(fn func(*store.Tx)) {
	r.t.Helper()
	r.check(r.Update(r.t.Context(), func(tx *store.Tx) error { fn(tx); return nil }))
}

func (r *rig) usage() (use api.StorageUse) {
	r.update(func(tx *store.Tx) { use = Usage(tx, r.owner) })
	return use
}

// sweep runs until nothing is due, and returns the number of steps.
func (r *rig) sweep() (steps int) {
	for more := true; more; steps++ {
		r.update(func(tx *store.Tx) { more = Sweep(tx, r.now) })
	}
	return steps
}

// rows counts the rows in all of this package's tables.
func (r *rig) rows() (rows int) {
	r.update(func(tx *store.Tx) {
		for range tx.Range(store.Table('A'), store.Table('Z').End()) {
			rows++
		}
	})
	return rows
}

func (r *rig) check(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return value
}
