package logging

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// Mask stands for a secret, all of it.
	Mask = "[redacted]"

	minTokenBytes  = 16
	minSecretBytes = 6
)

// secrets files each under its first bytes, so that redacting costs the same however many there are.
var secrets = struct {
	sync.RWMutex
	byStart map[string][]string
}{byStart: map[string][]string{}}

// SecureToken returns that many random bytes as base64url, which is a secret from then on.
func SecureToken(bytes int) (string, error) {
	if bytes < minTokenBytes {
		return "", fmt.Errorf("a secure token needs at least %d bytes, not %d", minTokenBytes, bytes)
	}
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // it never fails
	token := base64.RawURLEncoding.EncodeToString(random)
	return token, AddSecret(token)
}

// AddSecret has a value redacted for the life of the process, also as JSON and URLs escape it.
func AddSecret(secret string) error {
	if len(secret) < minSecretBytes {
		return fmt.Errorf("a secret of fewer than %d bytes would hide ordinary words", minSecretBytes)
	}
	quoted, _ := jsontext.AppendQuote(nil, secret) // it replaces broken Unicode, as a logger does
	secrets.Lock()
	defer secrets.Unlock()
	for _, form := range []string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret), url.PathEscape(secret)} {
		if start := form[:minSecretBytes]; !slices.Contains(secrets.byStart[start], form) {
			secrets.byStart[start] = append(secrets.byStart[start], form)
		}
	}
	return nil
}

// Redact masks every secret in a text. Secrets that overlap share one mask.
func Redact(text string) string {
	secrets.RLock()
	defer secrets.RUnlock()
	var shown strings.Builder
	done := 0 // what comes before has been copied or masked
	for at := 0; at+minSecretBytes <= len(text); at++ {
		for _, secret := range secrets.byStart[text[at:at+minSecretBytes]] {
			if !strings.HasPrefix(text[at:], secret) {
				continue
			} else if at >= done {
				shown.WriteString(text[done:at] + Mask)
			}
			done = max(done, at+len(secret))
		}
	}
	return shown.String() + text[done:]
}

// Redacting wraps the output of any logger that writes whole lines.
func Redacting(to io.Writer) io.Writer { return redacting{to} }

type redacting struct{ to io.Writer }

func (w redacting) Write(line []byte) (int, error) {
	if _, err := io.WriteString(w.to, Redact(string(line))); err != nil {
		return 0, err
	}
	return len(line), nil
}
