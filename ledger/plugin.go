package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/store"
)

// Owner names the plugin's state.
func (p *Plugin) Owner() kv.Owner { return kv.Owner{Num: p.Num, ID: p.ID} }

// ConsumerIDs names the plugin's consumers.
func (p *Plugin) ConsumerIDs() []string {
	ids := make([]string, len(p.Consumers))
	for i, consumer := range p.Consumers {
		ids[i] = consumer.Declared.ID
	}
	return ids
}

func manifestKey(pluginID string) store.Key { return store.Table(tableManifests).Text(pluginID) }

// Install adds a plugin or upgrades it. A consumer that keeps its id keeps
// its claims; a new one starts from now.
func (l *Ledger) Install(manifest *config.Manifest, opts api.InstallOptions) (api.Installed, error) {
	if settings := l.Catalog().Runtime.Plugins[manifest.ID]; settings.Config != nil {
		if err := manifest.CheckConfig(settings.Config); err != nil {
			return api.Installed{}, api.Invalidf("the stored configuration does not fit this manifest; change or unset it first: %v", err)
		}
	}
	plugin := Plugin{ID: manifest.ID, Enabled: true, StateAccess: true, InstalledAt: l.clock.Now}
	if installed := l.Catalog().plugins[manifest.ID]; installed != nil {
		plugin = *installed
	} else {
		plugin.Num = l.nextSerial(tablePlugins)
	}
	plugin.Name, plugin.Version, plugin.UpdatedAt = manifest.Name, manifest.Version, l.clock.Now
	assign(&plugin.StateAccess, opts.StateAccess)
	l.savePlugin(plugin)
	l.tx.Set(manifestKey(plugin.ID), manifest.JSON)

	installed := api.Installed{ID: plugin.ID}
	dropped := slices.Clone(plugin.Consumers)
	var changed []*Consumer
	for _, declared := range manifest.Consumers() {
		installed.Consumers = append(installed.Consumers, declared.ID)
		at := slices.IndexFunc(dropped, func(c *Consumer) bool { return c.Declared.ID == declared.ID })
		if at < 0 {
			l.saveConsumer(Consumer{Declared: declared, Num: l.nextSerial(tableConsumers), Owner: plugin.Num, NoLaneIndex: true})
			continue
		}
		consumer := *dropped[at]
		if !sameRules(consumer.Declared, declared) {
			changed = append(changed, dropped[at])
		}
		consumer.Declared = declared
		l.saveConsumer(consumer)
		dropped = slices.Delete(dropped, at, at+1)
	}

	if _, losses := l.retire(dropped); len(losses) > 0 && !opts.Force {
		return installed, needsForce("this manifest", losses)
	}
	l.catalogChanged()
	for _, consumer := range append(changed, dropped...) {
		l.recheck(consumer.Num)
	}
	return installed, nil
}

// sameRules reports whether two declarations admit the same claims in the same order.
func sameRules(a, b config.Consumer) bool {
	return a.Ordered == b.Ordered && slices.Equal(a.Lanes, b.Lanes) && slices.Equal(a.Scopes, b.Scopes) && slices.Equal(a.Kinds, b.Kinds)
}

// retire marks consumers as gone, and says what that will release.
func (l *Ledger) retire(consumers []*Consumer) (open int64, losses []string) {
	for _, consumer := range consumers {
		if t := l.tally(consumer.Num); t.open() > 0 {
			open += t.open()
			losses = append(losses, fmt.Sprintf("release the open claims of %q (%d pending, %d leased, %d dead)",
				consumer.Declared.ID, t.pending(), t.Phases[phaseLeased], t.Phases[phaseDead]))
		}
		retired := *consumer
		retired.Retired = true
		l.saveConsumer(retired)
	}
	return open, losses
}

func needsForce(subject string, losses []string) error {
	return api.Errorf(api.CodeNeedsForce, "%s would %s; use force to go ahead", subject, strings.Join(losses, " and "))
}

// Remove uninstalls a plugin. Its claims and state are out of reach at once, and go in steps.
func (l *Ledger) Remove(id string, opts api.RemoveOptions) (api.Removed, error) {
	plugin, err := l.Catalog().Plugin(id)
	if err != nil {
		return api.Removed{}, err
	}
	use := kv.Usage(l.tx, plugin.Owner())
	open, losses := l.retire(plugin.Consumers)
	if use != (api.StorageUse{}) {
		losses = append(losses, fmt.Sprintf("delete its state (%d keyed rows, %d blobs, %d queue rows)", use.KeyedRows, use.Blobs, use.QueueRows))
	}
	if len(losses) > 0 && !opts.Force {
		return api.Removed{}, needsForce(fmt.Sprintf("removing %q", id), losses)
	}

	l.tx.Delete(store.Table(tablePlugins).Text(id))
	l.tx.Delete(manifestKey(id))
	l.catalogChanged()
	for _, consumer := range plugin.Consumers {
		l.recheck(consumer.Num)
	}
	l.startJob(jobErase, plugin.Num)
	return api.Removed{ID: id, OpenClaims: open, Storage: use}, nil
}

// UpdatePlugin changes what an operator controls. A disabled plugin still
// gets claims, which pin their sessions, but cannot lease them.
func (l *Ledger) UpdatePlugin(id string, patch api.PluginPatch) (api.Plugin, error) {
	installed, err := l.Catalog().Plugin(id)
	if err != nil {
		return api.Plugin{}, err
	}
	plugin := *installed
	assign(&plugin.Enabled, patch.Enabled)
	assign(&plugin.StateAccess, patch.StateAccess)
	plugin.UpdatedAt = l.clock.Now
	l.savePlugin(plugin)
	l.catalogChanged()
	return l.DescribePlugin(id)
}

// DescribePlugin returns a plugin with its manifest.
func (l *Ledger) DescribePlugin(id string) (api.Plugin, error) {
	plugin, err := l.Catalog().Plugin(id)
	if err != nil {
		return api.Plugin{}, err
	}
	described := l.summarizePlugin(plugin)
	described.Manifest = l.tx.Get(manifestKey(id))
	return described, nil
}

// Plugins lists the installed plugins by id.
func (l *Ledger) Plugins() (list api.PluginList) {
	plugins := l.Catalog().plugins
	for _, id := range slices.Sorted(maps.Keys(plugins)) {
		list.Plugins = append(list.Plugins, l.summarizePlugin(plugins[id]))
	}
	return list
}

func (l *Ledger) summarizePlugin(p *Plugin) api.Plugin {
	return api.Plugin{
		ID: p.ID, Name: p.Name, Version: p.Version, Enabled: p.Enabled, StateAccess: p.StateAccess,
		InstalledAt: p.InstalledAt, UpdatedAt: p.UpdatedAt, Consumers: p.ConsumerIDs(), Storage: kv.Usage(l.tx, p.Owner()),
	}
}

// State returns the owner of a plugin's state, if the plugin may use state.
func (l *Ledger) State(pluginID string) (kv.Owner, error) {
	plugin, err := l.Catalog().Plugin(pluginID)
	if err != nil {
		return kv.Owner{}, err
	}
	if !plugin.StateAccess {
		return kv.Owner{}, api.Errorf(api.CodeTrustRefused,
			"plugin %q may not use state: an admin has turned its stateAccess off, as `gateway plugin show` reports", pluginID)
	}
	return plugin.Owner(), nil
}

// assign sets a field that a patch mentions.
func assign[T any](field, patched *T) {
	if patched != nil {
		*field = *patched
	}
}
