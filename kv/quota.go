package kv

import "github.com/postlude-dev/postlude/api"

// writeEffort bounds the room that one write makes. If a limit was lowered by more, the sweep finishes.
const writeEffort = 10 * stepEffort

// put writes an entry within the store's limit.
func (s *space) put(key string, e *entry) error {
	replaced := s.remove(key)
	if limit := s.options.MaxEntries; limit != nil {
		// Room is made first, so that the new entry is never the victim.
		s.summary().trimTo = 0
		s.expire(*limit-1, writeEffort)
		if s.options.OverflowPolicy == api.EvictOldest {
			if !s.evict(*limit-1, writeEffort) {
				s.row.trimTo = *limit
			}
		} else if !replaced && s.row.rows >= *limit && s.count() >= *limit {
			return api.Errorf(api.CodeTooLarge, "store %q is full at %d entries and rejects new ones: delete some, or raise maxEntries", s.name, *limit)
		}
	}
	s.insert(key, e)
	return nil
}

// tidy is the sweep's visit.
func (s *space) tidy(effort int) {
	s.expire(0, effort)
	if s.row.trimTo != 0 && s.evict(s.row.trimTo, effort) {
		s.row.trimTo = 0
	}
}

// visitBy has the sweep come no later than a time.
func (s *space) visitBy(at int64) {
	if row := s.summary(); row.due == 0 || at < row.due {
		row.due = at
	}
}

func (s *space) isDue() bool { return s.summary().due != 0 && s.row.due <= s.now }

// expire removes expired entries until only keep rows are left, or the effort is spent.
func (s *space) expire(keep int64, effort int) {
	if !s.isDue() || s.row.rows <= keep {
		return
	}
	prefix := s.prefix(tableExpiries)
	start := prefix.Clone().Int(s.row.due)
	s.row.due = 0
	for indexed := range s.tx.Range(start, prefix.End()) {
		expiresAt, key := timed(indexed, prefix)
		if expiresAt > s.now || s.row.rows <= keep || s.effort >= effort {
			s.row.due = expiresAt
			return
		}
		s.remove(key)
	}
}

// evict is expire for the entries written longest ago. If the effort is spent first, it calls for the sweep.
func (s *space) evict(keep int64, effort int) (done bool) {
	if s.row.rows <= keep {
		return true
	}
	prefix := s.prefix(tableAges)
	for indexed := range s.tx.Scan(prefix) {
		if s.effort >= effort {
			s.visitBy(s.now)
			return false
		}
		_, key := timed(indexed, prefix)
		if s.remove(key); s.row.rows <= keep {
			break
		}
	}
	return true
}

// count is the number of live entries. It walks only those that the sweep has yet to remove.
func (s *space) count() int64 {
	count := s.summary().rows
	if s.isDue() {
		for range s.tx.Range(s.prefix(tableExpiries).Int(s.row.due), s.prefix(tableExpiries).Int(s.now+1)) {
			count--
		}
	}
	return count
}
