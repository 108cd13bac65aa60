package relay

import "sync"

// mailbox holds what waits for one reader. Putting never blocks.
type mailbox[T any] struct {
	mu     sync.Mutex
	items  []T
	bytes  int // of items, if their sender counts
	filled chan struct{}
}

func newMailbox[T any]() mailbox[T] { return mailbox[T]{filled: make(chan struct{}, 1)} }

func (m *mailbox[T]) put(item T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(item)
}

// add is put for a caller that holds the lock.
func (m *mailbox[T]) add(item T) {
	m.items = append(m.items, item)
	select {
	case m.filled <- struct{}{}:
	default:
	}
}

// Take empties the mailbox. The channel says when to look again.
func (m *mailbox[T]) Take() ([]T, <-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items, m.bytes = nil, 0
	return items, m.filled, nil
}
