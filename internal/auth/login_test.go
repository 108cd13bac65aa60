package auth

import (
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
	"github.com/postlude-dev/postlude/store/storetest"
)

func TestCodesAndLoginsExpire(t *testing.T) {
	err := storetest.Open(t).Update(t.Context(), func(tx *store.Tx) error {
		admin, _ := Create(tx, api.TokenRequest{Role: api.TokenAdmin}, 0)
		code, codeEnd, _ := NewCode(tx, admin.ID, 0)
		if _, err := LogIn(tx, code, codeEnd); err == nil {
			t.Error("an expired code signs in")
		}
		login, err := LogIn(tx, code, codeEnd-1)
		for now, want := range map[int64]bool{login.ExpiresAt - 1: true, login.ExpiresAt: false} {
			if _, valid := Behind(tx, login.Token, now); valid != want {
				t.Errorf("at %d the login's validity is %t", now, valid)
			}
		}
		if _, _, err := NewCode(tx, admin.ID, login.ExpiresAt); err != nil || tx.Get(passKey(login.Token)) != nil {
			t.Errorf("an expired login is still stored: %v", err)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
