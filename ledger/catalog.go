package ledger

import (
	"cmp"
	"crypto/rand"
	"slices"
	"sync/atomic"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/store"
)

// Catalog is the plugins, their consumers and the runtime configuration. It
// never changes; a change makes a new one.
type Catalog struct {
	Runtime   *config.Runtime
	Consumers []*Consumer // those that are not retired, by id

	stamp   string
	plugins map[string]*Plugin
	byNum   map[uint64]*Consumer
}

// Plugin is an installed plugin.
type Plugin struct {
	Num         uint64 // fresh for each installation, so that a new one inherits nothing
	ID          string
	Name        string
	Version     string
	Enabled     bool
	StateAccess bool
	InstalledAt int64
	UpdatedAt   int64

	Consumers []*Consumer `json:"-"`
}

// Consumer is a declared consumer, with what operators have set on it.
type Consumer struct {
	Declared config.Consumer
	Num      uint64
	Owner    uint64 // its plugin's Num
	Paused   bool
	Override api.Limits
	Retired  bool // its manifest has dropped it; kept to name its past claims

	NoLaneIndex bool // no worker has yet asked it for one lane

	Limits  api.Limits `json:"-"` // those in force
	Enabled bool       `json:"-"` // by both the manifest and the operator
}

// Cache keeps the last Catalog decoded, for all transactions. The zero Cache is ready.
type Cache struct {
	latest atomic.Pointer[Catalog]
}

// Catalog returns the catalog as this transaction sees it.
func (l *Ledger) Catalog() *Catalog {
	if l.catalog != nil {
		return l.catalog
	}
	stamp := l.tx.Get(store.Table(tableStamp))
	if l.catalog = l.cache.latest.Load(); l.catalog == nil || l.catalog.stamp != string(stamp) {
		if l.catalog = l.loadCatalog(string(stamp)); l.tx.Err() == nil {
			l.cache.latest.Store(l.catalog)
		}
	}
	return l.catalog
}

// catalogChanged follows every write to the catalog's tables. The stamp is
// random, so that a catalog that was rolled back is never taken for a later one.
func (l *Ledger) catalogChanged() {
	l.tx.Set(store.Table(tableStamp), []byte(rand.Text()))
	l.catalog = nil
	l.effects.Catalog = l.Catalog()
}

func (l *Ledger) loadCatalog(stamp string) *Catalog {
	runtime, err := config.ParseRuntime(l.tx.Get(store.Table(tableConfig)))
	if err != nil {
		l.tx.Fail(err)
		runtime = new(config.Runtime)
	}
	catalog := &Catalog{stamp: stamp, Runtime: runtime, plugins: map[string]*Plugin{}, byNum: map[uint64]*Consumer{}}
	for _, value := range l.tx.Scan(store.Table(tablePlugins)) {
		if plugin := new(Plugin); l.decodeJSON(value, plugin) {
			catalog.plugins[plugin.ID] = plugin
		}
	}
	for _, value := range l.tx.Scan(store.Table(tableConsumers)) {
		if consumer := new(Consumer); l.decodeJSON(value, consumer) {
			catalog.add(consumer)
		}
	}
	slices.SortFunc(catalog.Consumers, func(a, b *Consumer) int { return cmp.Compare(a.Declared.ID, b.Declared.ID) })
	return catalog
}

func (c *Catalog) add(consumer *Consumer) {
	own, declared, defaults := consumer.Override, consumer.Declared.Limits, c.Runtime.Claims
	consumer.Limits = api.Limits{
		MaxConcurrent: cmp.Or(own.MaxConcurrent, declared.MaxConcurrent),
		MaxPerPeriod:  cmp.Or(own.MaxPerPeriod, declared.MaxPerPeriod),
		PeriodMs:      cmp.Or(own.PeriodMs, declared.PeriodMs),
		LeaseMs:       cmp.Or(own.LeaseMs, declared.LeaseMs, defaults.LeaseMs),
		MaxAttempts:   cmp.Or(own.MaxAttempts, declared.MaxAttempts, defaults.MaxAttempts),
	}
	c.byNum[consumer.Num] = consumer
	if plugin := c.plugins[consumer.Declared.Plugin]; plugin != nil && !consumer.Retired {
		consumer.Enabled = plugin.Enabled && consumer.Declared.Enabled
		plugin.Consumers = append(plugin.Consumers, consumer)
		c.Consumers = append(c.Consumers, consumer)
	}
}

// Plugin finds an installed plugin.
func (c *Catalog) Plugin(id string) (*Plugin, error) {
	if plugin := c.plugins[id]; plugin != nil {
		return plugin, nil
	}
	return nil, api.Errorf(api.CodeNotFound, "plugin %q is not installed", id)
}

// Consumer finds a consumer that is not retired.
func (c *Catalog) Consumer(id string) (*Consumer, error) {
	at, found := slices.BinarySearchFunc(c.Consumers, id, func(c *Consumer, id string) int { return cmp.Compare(c.Declared.ID, id) })
	if !found {
		return nil, api.Errorf(api.CodeNotFound, "there is no consumer %q; ids look like plugin:effectKind or plugin:effectKind/subCursor", id)
	}
	return c.Consumers[at], nil
}

func (l *Ledger) saveConsumer(consumer Consumer) {
	l.saveJSON(store.Table(tableConsumers).Uint(consumer.Num), consumer)
}

func (l *Ledger) savePlugin(plugin Plugin) {
	l.saveJSON(store.Table(tablePlugins).Text(plugin.ID), plugin)
}

func (c *Consumer) allows(s *session) bool { return c.Declared.Allows(s.LaneID, s.Scopes, s.Kind) }

func (c *Consumer) refusal(s *session) string { return c.Declared.Refusal(s.LaneID, s.Scopes, s.Kind) }
