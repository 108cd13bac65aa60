package kv

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

// Apply makes an ack's writes, in order. Every comparison is checked first,
// against the state that the ack found; one that no longer matches is CONFLICT.
func Apply(tx *store.Tx, owner Owner, now int64, writes []api.Write) error {
	if len(writes) > api.MaxKeysPerCall {
		return api.KindKeyed.Refusal("register", api.Errorf(api.CodeTooLarge, "an ack takes at most %d writes, not %d", api.MaxKeysPerCall, len(writes)))
	}
	type address struct{ space, key string }
	written := map[address]bool{}

	check := func(s *space, key string, w *api.Write) error {
		again := written[address{s.name, key}]
		written[address{s.name, key}] = true
		if w.Comparison == "" {
			return nil
		} else if again {
			return api.Invalidf("only an ack's first write to %q may have a comparison", key)
		}
		current, err := s.compare(key, w.Comparison)
		if err == nil && current.Comparison != w.Comparison {
			return api.Errorf(api.CodeConflict, "%q has changed since it was observed: observe it again and repeat the ack", key)
		}
		return err
	}
	if err := eachWrite(scope{tx, owner, now}, writes, check); err != nil {
		return err
	}
	return eachWrite(scope{tx, owner, now}, writes, applyWrite)
}

func applyWrite(s *space, key string, w *api.Write) (err error) {
	switch w.Op {
	case api.OpRegister:
		err = s.register(key, w.Value, w.TTLMs)
	case api.OpAdd:
		_, err = s.add(key, w.Value, w.TTLMs)
	case api.OpDelete:
		s.remove(key)
	default:
		err = api.Invalidf("op must be register, delete or add, not %.40q", w.Op)
	}
	s.save()
	return err
}

func eachWrite(in scope, writes []api.Write, step func(*space, string, *api.Write) error) error {
	for i := range writes {
		if err := visitWrite(in, &writes[i], step); err != nil {
			operation := "register"
			if writes[i].Op == api.OpDelete {
				operation = "delete"
			}
			err = api.KindKeyed.Refusal(operation, err)
			if problem, ok := errors.AsType[*api.Error](err); ok {
				problem.Detail = fmt.Sprintf("writes[%d]: %s", i, problem.Detail)
			}
			return err
		}
	}
	return nil
}

func visitWrite(in scope, w *api.Write, step func(*space, string, *api.Write) error) error {
	options, err := w.Store.Clean()
	if err := cmp.Or(in.owner.check(api.KindKeyed), err); err != nil {
		return err
	}
	key, err := cleanKey(w.Key)
	if err != nil {
		return err
	}
	return step(in.space(options), key, w)
}
