package ledger

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

const (
	secretBytes   = 16
	claimIDPrefix = "c" // so that no id looks like a command-line flag
	maxHistory    = 50
)

// result says how a lease ended. The numbers are stored.
type result uint8

const (
	resultLive result = iota
	resultProcessed
	resultFailed
	resultDeferred
	resultLapsed
	resultRevoked
)

var resultNames = [...]string{"", "processed", "failed", "deferred", "lapsed", "revoked"}

// attempt is one lease on a claim.
type attempt struct {
	Secret    []byte
	Owner     string
	StartedAt int64
	EndedAt   int64
	Result    result
	Error     string
	Ack       uint64 // a hash of the ack that ended it, to know a repeat
}

func (a *attempt) Fields(c *pack.Codec) {
	pack.Bytes(c, &a.Secret)
	pack.Text(c, &a.Owner)
	pack.Number(c, &a.StartedAt)
	pack.Number(c, &a.EndedAt)
	pack.Number(c, &a.Result)
	pack.Text(c, &a.Error)
	pack.Number(c, &a.Ack)
}

func (c *claim) lastAttempt() *attempt { return &c.History[len(c.History)-1] }

func (c *claim) lastError() string {
	for _, a := range slices.Backward(c.History) {
		if a.Error != "" {
			return a.Error
		}
	}
	return ""
}

// beginAttempt returns the new lease's claim id: where the claim is, and a secret.
func (l *Ledger) beginAttempt(c *claim, owner string) string {
	if len(c.History) == maxHistory {
		// Deferrals are unlimited and say the least, so they go first.
		oldest := max(0, slices.IndexFunc(c.History[:maxHistory/2], func(a attempt) bool { return a.Result == resultDeferred }))
		c.History = slices.Delete(c.History, oldest, oldest+1)
	}
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret) // documented never to fail
	c.History = append(c.History, attempt{Secret: secret, Owner: owner, StartedAt: l.clock.Now})
	c.Attempts++
	return claimIDPrefix + base64.RawURLEncoding.EncodeToString(slices.Concat(secret, pack.Encode(&c.ref)))
}

func (l *Ledger) endAttempt(c *claim, how result, failure string) {
	a := c.lastAttempt()
	a.Result, a.Error, a.EndedAt = how, failure, l.clock.Now
}

// One answer serves a wrong id, another plugin's and a spent one, so that ids cannot be probed.
var errStale = api.Errorf(api.CodeStaleClaim, "this lease is not held: it has lapsed or been settled, or the claim id is not one of this plugin's")

// findAttempt resolves a claim id of a plugin.
func (l *Ledger) findAttempt(pluginID, claimID string) (*claim, *attempt, error) {
	encoded, ours := strings.CutPrefix(claimID, claimIDPrefix)
	raw, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	var ref Ref
	if !ours || err != nil || len(raw) < secretBytes || pack.Decode(raw[secretBytes:], &ref) != nil {
		return nil, nil, errStale
	}
	c := l.findClaim(ref)
	if c == nil || c.consumer.Retired || c.consumer.Declared.Plugin != pluginID {
		return nil, nil, errStale
	}
	for i := range c.History {
		if subtle.ConstantTimeCompare(c.History[i].Secret, raw[:secretBytes]) == 1 {
			return c, &c.History[i], nil
		}
	}
	return nil, nil, errStale
}

// held resolves a claim id whose lease is live.
func (l *Ledger) held(pluginID, claimID string) (*claim, error) {
	c, a, err := l.findAttempt(pluginID, claimID)
	if err != nil || a.Result != resultLive || c.ExpiresAt <= l.clock.Now {
		return nil, errStale
	}
	return c, nil
}

// CheckLease fails with STALE_CLAIM unless the plugin holds that lease.
func (l *Ledger) CheckLease(pluginID, claimID string) error {
	_, err := l.held(pluginID, claimID)
	return err
}
