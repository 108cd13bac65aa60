package kv

import "github.com/postlude-dev/postlude/api"

// put writes an entry within the store's limit.
func (s *space) put(key string, e *entry) error {
	replaced := s.remove(key)
	if s.options.MaxEntries != nil {
		limit := *s.options.MaxEntries
		s.summary().trimTo = 0
		// Room is made first, so that the new entry is never the victim.
		s.expire(min(s.row.rows-(limit-1), maxEvictions))
		switch {
		case s.row.rows < limit:
		case s.options.OverflowPolicy == api.EvictOldest:
			if s.evict(min(s.row.rows-(limit-1), maxEvictions)); s.row.rows >= limit {
				s.row.trimTo = limit
				s.visitBy(s.now)
			}
		case !replaced && s.count() >= limit:
			return api.Errorf(api.CodeTooLarge, "store %q is full at %d entries and rejects new ones: delete some, or raise maxEntries", s.name, limit)
		}
	}
	s.insert(key, e)
	return nil
}

// visitBy has the sweep come no later than a time.
func (s *space) visitBy(at int64) {
	if row := s.summary(); row.due == 0 || at < row.due {
		row.due = at
	}
}

func (s *space) isDue() bool { return s.summary().due != 0 && s.row.due <= s.now }

// expire removes up to most expired entries, and returns how many went.
func (s *space) expire(most int64) (removed int64) {
	if most <= 0 || !s.isDue() {
		return 0
	}
	prefix := s.prefix(tableExpiries)
	start := prefix.Clone().Int(s.row.due)
	s.row.due = 0
	for indexed := range s.tx.Range(start, prefix.End()) {
		expiresAt, key := timed(indexed, prefix)
		if expiresAt > s.now || removed == most {
			s.row.due = expiresAt
			break
		}
		s.remove(key)
		removed++
	}
	return removed
}

// evict removes up to most of the entries written longest ago, and returns how many went.
func (s *space) evict(most int64) (removed int64) {
	if most <= 0 {
		return 0
	}
	prefix := s.prefix(tableAges)
	for indexed := range s.tx.Scan(prefix) {
		_, key := timed(indexed, prefix)
		s.remove(key)
		if removed++; removed == most {
			break
		}
	}
	return removed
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

// tidy is the sweep's visit. It removes up to most entries, and returns how many went.
func (s *space) tidy(most int64) int64 {
	removed := s.expire(most)
	if s.row.trimTo != 0 {
		if removed += s.evict(min(s.row.rows-s.row.trimTo, most-removed)); s.row.rows > s.row.trimTo {
			s.visitBy(s.now)
		} else {
			s.row.trimTo = 0
		}
	}
	return removed
}
