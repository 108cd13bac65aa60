package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

type configCmd struct {
	Show  configShow  `cmd:"" help:"Print every setting, with the defaults filled in."`
	Get   configGet   `cmd:"" help:"Print one setting."`
	Set   configSet   `cmd:"" help:"Change one setting, at once."`
	Unset configUnset `cmd:"" help:"Restore a setting's default."`
	Patch configPatch `cmd:"" help:"Change several settings together, with a JSON merge patch."`
}

type keyArg struct {
	Key string `arg:"" help:"Such as claims.leaseMs or plugins.notes.config.model."`
}

type configShow struct{}

func (configShow) Help() string { return examples("gateway config show") }

func (configShow) Run(ctx context.Context, op *operator) error {
	current, err := op.gateway.Config(ctx)
	if err != nil {
		return err
	}
	return op.showSettings(current, nil)
}

// showSettings answers with the configuration: for people, the part under key.
func (c *console) showSettings(current api.Config, key settingKey) error {
	return c.answer(current, func() {
		if value, ok := key.find(current.Config); ok {
			c.table(key.rows(value)...)
		} else {
			c.say("%s is not set.", key)
		}
	})
}

type configGet struct{ keyArg }

func (configGet) Help() string {
	return "It prints JSON, with durations in milliseconds. Text is bare unless --json is given.\n\n" +
		examples("gateway config get claims.leaseMs")
}

func (cmd *configGet) Run(ctx context.Context, op *operator) error {
	value, err := cmd.read(ctx, op)
	if err != nil {
		return err
	}
	var text string
	if op.asJSON || value.Kind() != '"' || json.Unmarshal(value, &text) != nil {
		return op.printJSON(value, jsontext.WithIndent("  "))
	}
	op.quote("", text)
	return nil
}

type configSet struct {
	keyArg
	Value string `arg:"" mayBeEmpty:"" help:"JSON, or else plain text. The gateway's own durations may be written as 30s or 14d."`
}

func (configSet) Help() string {
	return examples("gateway config set retention.pruneAfterMs 7d", "gateway config set plugins.notes.config.model small")
}

func (cmd *configSet) Run(ctx context.Context, op *operator) error {
	if value := jsontext.Value(cmd.Value); value.IsValid() {
		return cmd.put(ctx, op, value)
	}
	return cmd.put(ctx, op, cmd.Value)
}

type configUnset struct{ keyArg }

func (configUnset) Help() string { return examples("gateway config unset claims.leaseMs") }

func (cmd *configUnset) Run(ctx context.Context, op *operator) error {
	// A merge patch would pass over a mistyped key in silence.
	if _, err := cmd.read(ctx, op); err != nil {
		return err
	}
	return cmd.put(ctx, op, nil)
}

func (arg keyArg) read(ctx context.Context, op *operator) (jsontext.Value, error) {
	current, err := op.gateway.Config(ctx)
	if err != nil {
		return nil, err
	}
	value, ok := parseKey(arg.Key).find(current.Config)
	if !ok {
		return nil, op.orList(api.Errorf(api.CodeNotFound, "there is no setting %q", arg.Key), "config show")
	}
	return value, nil
}

func (arg keyArg) put(ctx context.Context, op *operator, value any) error {
	key := parseKey(arg.Key)
	patch, err := json.Marshal(key.wrap(value))
	if err != nil {
		return err
	}
	return op.patchConfig(ctx, patch, key)
}

type configPatch struct {
	Patch string `arg:"" help:"The patch, or - to read it from stdin. A null restores a default."`
}

func (configPatch) Help() string {
	return examples(`gateway config patch '{"claims": {"leaseMs": "2m", "maxAttempts": 3}}'`, "gateway config patch - < settings.json")
}

func (cmd *configPatch) Run(ctx context.Context, op *operator) error {
	var source io.Reader = strings.NewReader(cmd.Patch)
	if cmd.Patch == "-" {
		source = op.input()
	}
	patch, err := io.ReadAll(io.LimitReader(source, api.MaxBodyBytes+1))
	if err != nil {
		return err
	}
	if len(patch) > api.MaxBodyBytes {
		return fmt.Errorf("the patch is larger than %s", size(api.MaxBodyBytes))
	}
	if err := json.Unmarshal(patch, new(jsontext.Value)); err != nil {
		return advised{fmt.Errorf("the patch is not JSON: %w", err), "To send a file: " + op.command("config patch - < FILE") + "."}
	}
	return op.patchConfig(ctx, patch, nil)
}

func (op *operator) patchConfig(ctx context.Context, patch jsontext.Value, shown settingKey) error {
	patch, err := settingKey{}.inMilliseconds(patch)
	if err != nil {
		return err
	}
	changed, err := op.gateway.PatchConfig(ctx, patch)
	if err != nil {
		return advise(err, api.CodeInvalidInput, "Nothing was changed. See "+op.command("config show")+".")
	}
	return op.showSettings(changed, shown)
}
