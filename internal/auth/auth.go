// Package auth keeps tokens in the store. Only their hashes are stored.
package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"iter"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

const (
	tableTokens = store.TableTokens // id
	idBytes     = 8

	// secretPrefix lets people and secret scanners recognise a token.
	secretPrefix = "postlude_"
)

// Hash is what is kept of a token. Its first bytes are the token's id.
type Hash [sha256.Size]byte

// HashOf hashes a token.
func HashOf(secret string) Hash { return sha256.Sum256([]byte(secret)) }

// ID names the token without revealing it.
func (h Hash) ID() string { return hex.EncodeToString(h[:idBytes]) }

// NewSecret makes a token that is not yet valid.
func NewSecret() string { return secretPrefix + rand.Text() }

type row struct {
	token   api.Token
	hash    []byte
	node    string // the gateway whose admin token this is, if any
	revoked bool   // kept only for a gateway's own token, which its next start would bring back
}

func (r *row) Fields(c *pack.Codec) {
	pack.Text(c, &r.token.ID)
	pack.Text(c, &r.token.Role)
	pack.Text(c, &r.token.Plugin)
	pack.Text(c, &r.token.Name)
	pack.Number(c, &r.token.CreatedAt)
	pack.Bytes(c, &r.hash)
	pack.Text(c, &r.node)
	pack.Flag(c, &r.revoked)
}

func key(id string) store.Key { return store.Table(tableTokens).Text(id) }

func rows(tx *store.Tx) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		for _, value := range tx.Scan(store.Table(tableTokens)) {
			if r := new(row); tx.Decode(value, r) && !r.revoked && !yield(r) {
				return
			}
		}
	}
}

// Find returns the valid token with a hash.
func Find(tx *store.Tx, hash Hash) (api.Token, bool) {
	var r row
	valid := tx.Load(key(hash.ID()), &r) && !r.revoked && subtle.ConstantTimeCompare(r.hash, hash[:]) == 1
	return r.token, valid
}

// Create makes a token. The answer is the only place where it ever appears.
func Create(tx *store.Tx, request api.TokenRequest, now int64) (api.Token, error) {
	switch {
	case !slices.Contains([]api.TokenRole{api.TokenAdmin, api.TokenHost, api.TokenPlugin, api.TokenMetrics}, request.Role):
		return api.Token{}, api.Invalidf("role %.40q is unknown: use admin, host, plugin or metrics", request.Role)
	case (request.Role == api.TokenPlugin) != (request.Plugin != ""):
		return api.Token{}, api.Invalidf("plugin is required with the role plugin, and goes with no other")
	case len(request.Name) > api.MaxIDBytes:
		return api.Token{}, api.Errorf(api.CodeTooLarge, "name is longer than %d bytes", api.MaxIDBytes)
	}
	secret := NewSecret()
	token := save(tx, HashOf(secret), request, "", now)
	token.Token = secret
	return token, nil
}

func save(tx *store.Tx, hash Hash, request api.TokenRequest, node string, now int64) api.Token {
	r := row{token: api.Token{ID: hash.ID(), TokenRequest: request, CreatedAt: now}, hash: hash[:], node: node}
	tx.Save(key(hash.ID()), &r)
	return r.token
}

// ErrRevoked refuses to bring a revoked admin token back.
var ErrRevoked = api.Errorf(api.CodeForbidden, "this admin token has been revoked: give another")

// Enrol makes a token the admin token of a gateway, in place of its last one,
// and returns the ids of those that it replaces.
func Enrol(tx *store.Tx, node string, hash Hash, now int64) (replaced []string, err error) {
	var known row
	if tx.Load(key(hash.ID()), &known) && known.revoked {
		return nil, ErrRevoked
	}
	for r := range rows(tx) {
		if r.node == node && r.token.ID != hash.ID() {
			tx.Delete(key(r.token.ID))
			replaced = append(replaced, r.token.ID)
		}
	}
	if known.token.Role != api.TokenAdmin {
		if known.token.ID != "" {
			replaced = append(replaced, known.token.ID) // by itself, in another role
		}
		save(tx, hash, api.TokenRequest{Role: api.TokenAdmin, Name: "admin token of " + node}, node, now)
	}
	return replaced, nil
}

// List returns the valid tokens, oldest first.
func List(tx *store.Tx) (tokens []api.Token) {
	for r := range rows(tx) {
		tokens = append(tokens, r.token)
	}
	slices.SortStableFunc(tokens, func(a, b api.Token) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	return tokens
}

// Revoke ends a token.
func Revoke(tx *store.Tx, id string) (api.Token, error) {
	var r row
	if !tx.Load(key(id), &r) || r.revoked {
		return api.Token{}, api.Errorf(api.CodeNotFound, "there is no token with that id")
	}
	if r.revoked = true; r.node != "" {
		tx.Save(key(id), &r)
	} else {
		tx.Delete(key(id))
	}
	return r.token, nil
}

// RevokePlugin ends every token of a plugin, and returns their ids.
func RevokePlugin(tx *store.Tx, plugin string) (ids []string) {
	for r := range rows(tx) {
		if r.token.Plugin == plugin {
			tx.Delete(key(r.token.ID))
			ids = append(ids, r.token.ID)
		}
	}
	return ids
}
