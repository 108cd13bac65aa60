package api

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postlude-dev/postlude/pack"
)

func filled[T any]() (row T) {
	for member, value := range reflect.ValueOf(&row).Elem().Fields() {
		switch value.Kind() {
		case reflect.String:
			value.SetString(member.Name)
		case reflect.Slice:
			value.SetBytes([]byte(member.Name))
		case reflect.Bool:
			value.SetBool(true)
		default:
			value.SetInt(-int64(1000 + member.Offset))
		}
	}
	return row
}

func TestEveryMemberOfAClaimAndAnEntryIsPacked(t *testing.T) {
	claim := filled[Claim]()
	claim.Entries = nil // the parcel has them
	row := func(parcels *[]Parcel[Entry]) pack.RowFunc {
		return func(c *pack.Codec) { Parcels(c, parcels, func(c *pack.Codec, e *Entry) { pack.Group(c, e.Fields) }) }
	}
	sent := []Parcel[Entry]{{claim, true, []Entry{filled[Entry](), {}}}, {}, {Claim: claim, Inline: true}}
	var got []Parcel[Entry]
	if err := pack.Decode(pack.Encode(row(&sent)), row(&got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sent, got); diff != "" {
		t.Error(diff)
	}
}
