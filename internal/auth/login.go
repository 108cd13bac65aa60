package auth

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

const (
	tablePasses = store.TablePasses // hash

	codeLife  = 10 * time.Minute
	loginLife = 12 * time.Hour

	loginPrefix = secretPrefix + "console_"
)

// The refusals of a console's passes.
var (
	ErrBadCode  = api.Errorf(api.CodeUnauthenticated, "this link has been used or has expired: get another with `gateway console`")
	ErrBadLogin = api.Errorf(api.CodeUnauthenticated, "the console's login has ended: get another with `gateway console`")
)

// pass is a link's code, or the login that it was exchanged for. Either stands
// in for an admin token, and is worthless once that is revoked.
type pass struct {
	admin     []byte // its hash
	expiresAt int64
}

func (p *pass) Fields(c *pack.Codec) {
	pack.Bytes(c, &p.admin)
	pack.Number(c, &p.expiresAt)
}

func passKey(secret string) store.Key {
	hash := HashOf(secret)
	return store.Table(tablePasses).Text(string(hash[:]))
}

// IsLogin reports whether a secret has the form of a console's login.
func IsLogin(secret string) bool { return strings.HasPrefix(secret, loginPrefix) }

// NewCode makes the one-time code of a link, on behalf of an admin token.
func NewCode(tx *store.Tx, adminID string, now int64) (code string, expiresAt int64, err error) {
	var admin row
	if !tx.Load(key(adminID), &admin) {
		return "", 0, ErrRevoked
	}
	for key, value := range tx.Scan(store.Table(tablePasses)) {
		if old := new(pass); tx.Decode(value, old) && old.expiresAt <= now {
			tx.Delete(key)
		}
	}
	code, expiresAt = rand.Text(), now+codeLife.Milliseconds()
	tx.Save(passKey(code), &pass{admin.hash, expiresAt})
	return code, expiresAt, nil
}

// LogIn exchanges a code for a login.
func LogIn(tx *store.Tx, code string, now int64) (api.ConsoleLogin, error) {
	admin, valid := Behind(tx, code, now)
	if !valid || IsLogin(code) { // or a login could renew itself for ever
		return api.ConsoleLogin{}, ErrBadCode
	}
	EndPass(tx, code)
	login := api.ConsoleLogin{Token: loginPrefix + rand.Text(), ExpiresAt: now + loginLife.Milliseconds()}
	tx.Save(passKey(login.Token), &pass{admin[:], login.ExpiresAt})
	return login, nil
}

// Behind finds the admin token that a valid code or login stands in for.
func Behind(tx *store.Tx, secret string, now int64) (admin Hash, valid bool) {
	var p pass
	if tx.Load(passKey(secret), &p) && now < p.expiresAt {
		copy(admin[:], p.admin)
		_, valid = Find(tx, admin)
	}
	return admin, valid
}

// EndPass ends a code or a login.
func EndPass(tx *store.Tx, secret string) { tx.Delete(passKey(secret)) }
