package api

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postlude-dev/postlude/pack"
)

func TestEveryMemberOfAClaimIsPacked(t *testing.T) {
	var claim Claim
	for member, value := range reflect.ValueOf(&claim).Elem().Fields() {
		switch value.Kind() {
		case reflect.String:
			value.SetString(member.Name)
		case reflect.Slice:
			value.SetBytes([]byte(member.Name))
		default:
			value.SetInt(int64(1000 + member.Offset))
		}
	}
	sent := Claims{Claims: []Claim{claim, {}, claim}}
	var got Claims
	if err := pack.Decode(pack.Encode(&sent), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sent, got); diff != "" {
		t.Error(diff)
	}
}
