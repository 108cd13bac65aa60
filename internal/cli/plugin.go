package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
)

type pluginCmd struct {
	New        pluginNew        `cmd:"" without:"url,token" help:"Make a working plugin to start from. Needs no gateway."`
	Install    pluginInstall    `cmd:"" aliases:"upgrade" help:"Install a plugin's manifest, or upgrade it."`
	List       pluginList       `cmd:"" aliases:"ls" help:"List the plugins."`
	Show       pluginShow       `cmd:"" help:"Show a plugin's consumers, state access and storage use."`
	Enable     pluginEnable     `cmd:"" help:"Let a disabled plugin claim again."`
	Disable    pluginDisable    `cmd:"" help:"Stop a plugin from claiming. Its claims still gather."`
	AllowState pluginAllowState `cmd:"" help:"Let a plugin use its state."`
	DenyState  pluginDenyState  `cmd:"" help:"Refuse a plugin's state calls. What it has stored stays."`
	Remove     pluginRemove     `cmd:"" aliases:"rm" help:"Remove a plugin with its claims, state and tokens."`
}

type pluginArg struct {
	ID string `arg:"" name:"plugin" help:"The plugin's id."`
}

type pluginInstall struct {
	Dir     string `arg:"" help:"The plugin's folder, or its openclaw.plugin.json."`
	Force   bool   `help:"Release the open claims of consumers that the new manifest drops."`
	NoState bool   `help:"Deny it access to state. An upgrade otherwise keeps the access it had."`
}

func (pluginInstall) Help() string {
	return "This starts no worker. A new consumer gets the sessions that end from now on.\n\n" +
		examples("gateway plugin install ./notes", "gateway plugin install ./untrusted --no-state")
}

func (cmd *pluginInstall) Run(ctx context.Context, op *operator) error {
	manifest, err := config.LoadManifest(cmd.Dir)
	if err != nil {
		return err
	}
	options := api.InstallOptions{Force: cmd.Force}
	if cmd.NoState {
		options.StateAccess = new(false)
	}
	before, err := op.gateway.Plugin(ctx, manifest.ID)
	upgrade := err == nil
	if err != nil && api.CodeOf(err) != api.CodeNotFound {
		return err
	}
	installed, err := op.gateway.InstallPlugin(ctx, manifest.ID, manifest.JSON, options)
	if err != nil {
		return err
	}
	return op.answer(installed, func() {
		op.say("%s %s, with %s.", choose(upgrade, "Upgraded", "Installed"),
			strings.TrimSpace(installed.ID+" "+manifest.Version), count(len(installed.Consumers), "consumer"))
		var added []string
		for _, id := range installed.Consumers {
			op.say("  %s", id)
			if !upgrade || !slices.Contains(before.Consumers, id) {
				added = append(added, id)
			}
		}
		if added != nil {
			op.remark("A new consumer starts from now. To see what history would add: %s.",
				op.command("consumer backfill --dry-run", added[0]))
		}
	})
}

type pluginList struct{}

func (pluginList) Help() string { return examples("gateway plugin list") }

func (pluginList) Run(ctx context.Context, op *operator) error {
	plugins, err := op.gateway.Plugins(ctx)
	if err != nil {
		return err
	}
	return op.answer(api.PluginList{Plugins: plugins}, func() {
		list(op.console, plugins, "There are no plugins. Add one with "+op.command("plugin install DIR")+".",
			row{"PLUGIN", "VERSION", "ENABLED", "CONSUMERS", "STATE ACCESS", "STORAGE"},
			func(p api.Plugin) row {
				return row{p.ID, cmp.Or(p.Version, blank), choose(p.Enabled, "yes", "no"), len(p.Consumers),
					choose(p.StateAccess, "allowed", "denied"), size(totalBytes(p.Storage))}
			})
	})
}

func totalBytes(s api.StorageUse) int64 { return s.KeyedBytes + s.BlobBytes + s.QueueBytes }

type pluginShow struct{ pluginArg }

func (pluginShow) Help() string {
	return examples("gateway plugin show notes", "gateway plugin show notes --json | jq .manifest")
}

func (cmd *pluginShow) Run(ctx context.Context, op *operator) error {
	p, err := op.gateway.Plugin(ctx, cmd.ID)
	if err != nil {
		return op.orList(err, "plugin list")
	}
	use := func(n int64, noun string, bytes int64) string { return count(n, noun) + ", " + size(bytes) }
	return op.answer(p, func() {
		op.facts(
			row{"Plugin", p.ID},
			row{"Name", p.Name},
			row{"Version", p.Version},
			row{"Enabled", choose(p.Enabled, "yes", "no; undo with "+op.command("plugin enable", p.ID))},
			row{"Installed", when(p.InstalledAt)},
			row{"Updated", when(p.UpdatedAt)},
			row{"Consumers", cmp.Or(strings.Join(p.Consumers, ", "), "none")},
			row{"State access", choose(p.StateAccess, "allowed: an admin installed it with stateAccess on",
				"denied: an admin has turned its stateAccess off; undo with "+op.command("plugin allow-state", p.ID))},
			row{"Keyed stores", use(p.Storage.KeyedRows, "row", p.Storage.KeyedBytes)},
			row{"Blob stores", use(p.Storage.Blobs, "blob", p.Storage.BlobBytes)},
			row{"Ingress queues", use(p.Storage.QueueRows, "row", p.Storage.QueueBytes)})
	})
}

type (
	pluginEnable     struct{ pluginArg }
	pluginDisable    struct{ pluginArg }
	pluginAllowState struct{ pluginArg }
	pluginDenyState  struct{ pluginArg }
)

func (pluginEnable) Help() string     { return examples("gateway plugin enable notes") }
func (pluginDisable) Help() string    { return examples("gateway plugin disable notes") }
func (pluginAllowState) Help() string { return examples("gateway plugin allow-state notes") }
func (pluginDenyState) Help() string  { return examples("gateway plugin deny-state notes") }

func (cmd *pluginEnable) Run(ctx context.Context, op *operator) error {
	return cmd.change(ctx, op, api.PluginPatch{Enabled: new(true)}, "is enabled")
}

func (cmd *pluginDisable) Run(ctx context.Context, op *operator) error {
	return cmd.change(ctx, op, api.PluginPatch{Enabled: new(false)},
		"is disabled. Its claims still gather, and pin their transcripts until the backstop")
}

func (cmd *pluginAllowState) Run(ctx context.Context, op *operator) error {
	return cmd.change(ctx, op, api.PluginPatch{StateAccess: new(true)}, "may use its state")
}

func (cmd *pluginDenyState) Run(ctx context.Context, op *operator) error {
	return cmd.change(ctx, op, api.PluginPatch{StateAccess: new(false)}, "may not use its state. What it has stored stays")
}

func (arg pluginArg) change(ctx context.Context, op *operator, patch api.PluginPatch, result string) error {
	plugin, err := op.gateway.UpdatePlugin(ctx, arg.ID, patch)
	if err != nil {
		return op.orList(err, "plugin list")
	}
	return op.answer(plugin, func() { op.say("%s %s.", plugin.ID, result) })
}

type pluginRemove struct {
	pluginArg
	Force bool `short:"f" help:"Go ahead although it has open claims or state."`
}

func (pluginRemove) Help() string {
	return "If it has open claims or state, this says what would go and needs --force.\n\n" +
		examples("gateway plugin remove notes")
}

func (cmd *pluginRemove) Run(ctx context.Context, op *operator) error {
	removed, err := op.gateway.RemovePlugin(ctx, cmd.ID, api.RemoveOptions{Force: cmd.Force})
	if err != nil {
		return op.orList(err, "plugin list")
	}
	return op.answer(removed, func() {
		op.say("Removed %s, with %s and %s of state.", removed.ID, count(removed.OpenClaims, "open claim"), size(totalBytes(removed.Storage)))
	})
}
