package ledger

import (
	"cmp"
	"math/rand/v2"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/kv"
)

// Ack ends a lease as its holder says. It counts even after the lease has
// lapsed, so long as nobody has leased the claim since; repeating an ack that
// went through changes nothing.
func (l *Ledger) Ack(pluginID, claimID string, ack *api.Ack) (api.Acked, error) {
	hash, err := checkAck(ack)
	if err != nil {
		return api.Acked{}, err
	}
	c, a, err := l.findAttempt(pluginID, claimID)
	switch {
	case err != nil:
		return api.Acked{}, err
	case a.Ack == hash:
		return api.Acked{State: c.Phase.state()}, nil
	case a != c.lastAttempt(), !c.Phase.open(), a.Result != resultLive && a.Result != resultLapsed:
		return api.Acked{}, errStale
	}

	a.Ack = hash
	switch ack.Kind {
	case api.AckProcessed:
		err = l.process(c, pluginID, ack.Writes)
	case api.AckFailed:
		l.fail(c, ack)
	case api.AckDeferred:
		l.postpone(c, ack)
	}
	return api.Acked{State: c.Phase.state()}, err
}

func (l *Ledger) process(c *claim, pluginID string, writes []api.Write) error {
	if len(writes) > 0 {
		owner, err := l.State(pluginID)
		if err != nil {
			return err
		}
		if err := kv.Apply(l.tx, owner, l.clock.Now, writes); err != nil {
			return err
		}
	}
	l.endAttempt(c, resultProcessed, "")
	l.file(c, phaseProcessed)
	return nil
}

func (l *Ledger) fail(c *claim, ack *api.Ack) {
	failure := cmp.Or(ack.Error, "the worker gave no reason")
	if excess := len(failure) - api.MaxErrorBytes; excess > 0 {
		failure = strings.ToValidUTF8(failure[excess:], "")
	}
	l.endAttempt(c, resultFailed, failure)
	l.changeTally(c.ref.Consumer, func(t *tally) { t.Failures++ })
	if c.exhausted() || !retryable(ack) || c.Phase == phaseDead {
		l.bury(c)
		return
	}
	c.NotBefore = l.clock.Now + config.Backoff(l.Catalog().Runtime.Claims.RetryBaseMs, max(c.Attempts, 1), rand.Float64())
	l.admit(c)
}

func (l *Ledger) postpone(c *claim, ack *api.Ack) {
	l.endAttempt(c, resultDeferred, "")
	c.Attempts = max(c.Attempts-1, 0)
	c.NotBefore = l.clock.Now + ack.RetryAfterMs
	if ack.Cooldown {
		l.changeTally(c.ref.Consumer, func(t *tally) { t.CooldownUntil = max(t.CooldownUntil, c.NotBefore) })
	}
	l.admit(c)
}

func retryable(ack *api.Ack) bool { return ack.Retryable == nil || *ack.Retryable }

// checkAck returns a hash of the ack that is never 0.
func checkAck(ack *api.Ack) (uint64, error) {
	switch {
	case ack.Kind != api.AckProcessed && ack.Kind != api.AckFailed && ack.Kind != api.AckDeferred:
		return 0, api.Invalidf("kind %.40q is unknown: use processed, failed or deferred", ack.Kind)
	case ack.Kind != api.AckProcessed && len(ack.Writes) > 0:
		return 0, api.Invalidf("writes go only with kind processed, since any other ack has the work done again")
	case ack.Kind != api.AckDeferred && ack.Cooldown:
		return 0, api.Invalidf("cooldown goes only with kind deferred")
	case ack.Kind == api.AckProcessed && len(ack.Writes) == 0:
		return 1, nil
	}
	if err := api.CheckAmount("retryAfterMs", ack.RetryAfterMs); err != nil {
		return 0, err
	}
	spelledOut, hash := *ack, xxhash.New()
	spelledOut.Retryable = new(retryable(ack))
	if err := json.MarshalWrite(hash, spelledOut, api.Lenient); err != nil {
		return 0, api.Invalidf("writes: %v", err)
	}
	return hash.Sum64() | 2, nil
}
