package transcript

import (
	"cmp"
	"errors"
	"maps"
	"sync"

	"github.com/postlude-dev/postlude/lanes"
)

// Opener opens files and stores, and remembers what it learns of their
// sessions. The zero value is ready, and safe for concurrent use.
type Opener struct {
	indexing sync.Mutex
	indexes  map[string]*index // by path

	mu     sync.Mutex
	places map[string]Place
	stores []*Store
}

// Open opens one file. Use an Opener for many.
func Open(path string) (*File, error) { return new(Opener).Open(path) }

// Open opens a file and detects its format from its content.
func (o *Opener) Open(path string) (*File, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	f.opener = o
	if err := f.detect(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close closes the stores. The Opener may be used again.
func (o *Opener) Close() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.stores {
		err = errors.Join(err, s.db.Close())
	}
	o.stores = nil
	return err
}

// Learn notes the places of sessions, by id. OpenClaw forgets a session's key
// when it archives the file, so what an index once said stays useful.
func (o *Opener) Learn(places map[string]Place) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.places == nil {
		o.places = map[string]Place{}
	}
	for id, place := range places {
		if _, known := o.places[id]; place.Key != "" && (!known || place.Lane != lanes.Unknown) {
			o.places[id] = place
		}
	}
}

// Places returns all that has been learnt, from Learn and from indexes and stores.
func (o *Opener) Places() map[string]Place {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.places)
}

func (o *Opener) placeOf(id string) Place {
	o.mu.Lock()
	defer o.mu.Unlock()
	return cmp.Or(o.places[id], Place{Lane: lanes.Unknown})
}
