package pack

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type sample struct {
	Count int64
	Name  string
	Tags  []string
	On    bool
}

func (s *sample) Fields(c *Codec) {
	Number(c, &s.Count)
	Text(c, &s.Name)
	List(c, &s.Tags, Text)
	Flag(c, &s.On)
}

type rowFunc func(*Codec)

func (f rowFunc) Fields(c *Codec) { f(c) }

func expect(t *testing.T, data []byte, into Row, read *sample, want sample) {
	t.Helper()
	if err := Decode(data, into); err != nil {
		t.Fatal(err)
	}
	clear(data)
	if diff := cmp.Diff(want, *read); diff != "" {
		t.Error(diff)
	}
}

func TestRowsComeBackAsTheyWere(t *testing.T) {
	for _, name := range []string{"né\x00", strings.Repeat("long", shortRow)} {
		written, read := sample{Count: -7, Name: name, Tags: []string{"a", "", "bc"}, On: true}, new(sample)
		expect(t, Encode(&written), read, read, written)
	}
}

func TestFieldsThatAnOlderRowLacksAreZero(t *testing.T) {
	read := &sample{Name: "stale", On: true}
	expect(t, Encode(rowFunc(func(c *Codec) { Number(c, new(3)) })), read, read, sample{Count: 3})
}

func TestAGroupMayGainFields(t *testing.T) {
	newer := rowFunc(func(c *Codec) {
		Group(c, (&sample{Count: 1, Name: "inside", Tags: []string{"unknown"}}).Fields)
		Text(c, new("after"))
	})
	read := &sample{Tags: []string{""}}
	older := rowFunc(func(c *Codec) {
		Group(c, func(c *Codec) { Number(c, &read.Count); Text(c, &read.Name) })
		Text(c, &read.Tags[0])
	})
	expect(t, Encode(newer), older, read, sample{Count: 1, Name: "inside", Tags: []string{"after"}})
}

func TestALengthPastTheEndIsRefused(t *testing.T) {
	if err := Decode([]byte{1, 200, 1, 'x'}, new(sample)); !errors.Is(err, ErrMalformed) {
		t.Errorf("got %v", err)
	}
}
