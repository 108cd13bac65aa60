package main

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTallyWantsEveryClaim(t *testing.T) {
	tally := newTally(10, 2, func(err error) { t.Error(err) })
	tally.sent(100, 10, 11)
	for consumer := range consumers {
		tally.handled(101, consumer, 10)
		tally.handled(150, consumer, 10) // a second delivery stands in for nothing
	}
	if err := tally.await(t.Context(), time.Millisecond); err == nil || !strings.Contains(err.Error(), "4 of 8") {
		t.Fatalf("with half of the claims handled: %v", err)
	}
	for consumer := range consumers {
		tally.handled(103, consumer, 11)
	}
	if err := tally.await(t.Context(), patience); err != nil {
		t.Fatal(err)
	}
	if got, want := tally.waits(), []float64{1, 1, 1, 1, 3, 3, 3, 3}; !slices.Equal(got, want) {
		t.Errorf("waits are %v, want %v", got, want)
	}
}

func TestTallyChecksTheTranscript(t *testing.T) {
	text := transcript(7)
	for name, c := range map[string]struct {
		session int
		pieces  []string
		right   bool
	}{
		"whole":            {7, []string{text}, true},
		"in pieces":        {7, []string{text[:9], text[9:]}, true},
		"none":             {7, nil, false},
		"cut short":        {7, []string{text[:len(text)-1]}, false},
		"too long":         {7, []string{text, "x"}, false},
		"another's":        {7, []string{transcript(8)}, false},
		"of another round": {8, []string{transcript(8)}, false},
	} {
		var failure error
		tally := newTally(7, 1, func(err error) { failure = err })
		tally.handle(0, c.session, c.pieces...)
		if counted := tally.missing < consumers; counted != c.right || (failure == nil) != c.right {
			t.Errorf("%s: counted is %v, and the failure is %v", name, counted, failure)
		}
	}
}

func TestEveryScenarioEndsEachSessionOnce(t *testing.T) {
	for _, scenario := range scenarios {
		tally := newTally(5, scenario.batch*3+1, nil)
		calls := make(chan []int, tally.sessions)
		err := scenario.drive(t.Context(), tally, func(_ context.Context, sessions []int) error {
			calls <- sessions
			return nil
		})
		var ended []int
		for range len(calls) {
			ended = append(ended, <-calls...)
		}
		if slices.Sort(ended); err != nil || !slices.Equal(ended, tally.span(0, tally.sessions)) {
			t.Errorf("%s ended %v, with error %v", scenario, ended, err)
		}
	}
}
