package server

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/postlude-dev/postlude/api"
)

func TestAFullRoomQueuesThenRefusesAndFreesItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRoom()
		enter := func(length int64, wantWait time.Duration, wantCode api.Code) func() {
			t.Helper()
			began := time.Now()
			leave, err := r.admit(t.Context(), length)
			if waited := time.Since(began); waited != wantWait || api.CodeOf(err) != wantCode {
				t.Fatalf("a body of %d bytes waited %v and got %v", length, waited, err)
			}
			return leave
		}
		var leave func()
		for range roomBytes / mostShare {
			leave = enter(api.MaxTranscriptBytes, 0, "")
		}
		enter(freeBody, 0, "")
		enter(freeBody+1, queueTime, api.CodeUnavailable)
		enter(-1, queueTime, api.CodeUnavailable)

		time.AfterFunc(time.Second, leave)
		enter(mostShare, time.Second, "")

		time.Sleep(shareTime) // of the bubble's clock
		synctest.Wait()
		for range roomBytes / mostShare {
			enter(mostShare, 0, "")()
		}
	})
}
