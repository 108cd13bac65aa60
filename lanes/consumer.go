package lanes

import (
	"crypto/sha256"
	"encoding/hex"
	"unicode"
)

// ConsumerID is "plugin:effectKind", plus "/subCursor" if there is one.
// A manifest allows neither ':' nor '/' in an effect kind or a sub-cursor, so
// the last colon ends the plugin id whatever that holds, and ids never collide.
func ConsumerID(plugin, effectKind, subCursor string) string {
	if subCursor == "" {
		return plugin + ":" + effectKind
	}
	return plugin + ":" + effectKind + "/" + subCursor
}

const (
	tokenPrefixBytes = 24
	tokenHashBytes   = 16
)

// Token turns any id into a NATS subject token that also serves as a durable
// name or a file name: up to 57 bytes of a-z, 0-9, '-' and '_'. The prefix is
// for people, and the hash tells ids apart. Tokens are stored, so the way they
// are made must not change.
func Token(id string) string {
	token := make([]byte, 0, tokenPrefixBytes+1+2*tokenHashBytes)
	for _, r := range id {
		if len(token) == tokenPrefixBytes {
			break
		}
		if r = unicode.ToLower(r); 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			token = append(token, byte(r))
		} else if len(token) > 0 && token[len(token)-1] != '-' {
			token = append(token, '-')
		}
	}
	if len(token) > 0 {
		token = append(token, '_')
	}
	hash := sha256.Sum256([]byte(id))
	return string(hex.AppendEncode(token, hash[:tokenHashBytes]))
}
