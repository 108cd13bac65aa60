package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/postlude-dev/postlude/api"
)

type tokenCmd struct {
	Create tokenCreate `cmd:"" help:"Create a token and print it, this once."`
	List   tokenList   `cmd:"" aliases:"ls" help:"List the tokens, without their secrets."`
	Revoke tokenRevoke `cmd:"" help:"Stop a token from working."`
}

type tokenCreate struct {
	Role   api.TokenRole `placeholder:"ROLE" help:"admin operates, host ends sessions, plugin claims them, metrics reads /metrics."`
	Plugin string        `placeholder:"ID" help:"The plugin that it acts as. Implies --role plugin."`
	Name   string        `placeholder:"TEXT" help:"A note on who holds it."`
}

func (tokenCreate) Help() string {
	return "Only the token goes to stdout.\n\n" + examples(
		"gateway token create --role host --name laptop",
		"POSTLUDE_TOKEN=$(gateway token create --plugin notes) consumer-agent run -- ./work")
}

func (cmd *tokenCreate) Validate() error {
	if cmd.Role == "" && cmd.Plugin == "" {
		return errors.New("say what the token is for: --role admin, --role host, --role metrics or --plugin ID")
	}
	return nil
}

func (cmd *tokenCreate) Run(ctx context.Context, op *operator) error {
	token, err := op.gateway.CreateToken(ctx, api.TokenRequest{Role: cmp.Or(cmd.Role, api.TokenPlugin), Plugin: cmd.Plugin, Name: cmd.Name})
	if err != nil {
		return op.orList(err, "plugin list")
	}
	return op.answer(token, func() {
		op.say("%s", token.Token)
		op.remark("This %s token is not shown again. To end it: %s.", token.Role, op.command("token revoke", token.ID))
	})
}

type tokenList struct{}

func (tokenList) Help() string { return examples("gateway token list") }

func (tokenList) Run(ctx context.Context, op *operator) error {
	tokens, err := op.gateway.Tokens(ctx)
	if err != nil {
		return err
	}
	return op.answer(api.TokenList{Tokens: tokens}, func() {
		list(op.console, tokens, "There are no tokens. Make one with "+op.command("token create --role host")+".",
			row{"ID", "ROLE", "PLUGIN", "CREATED", "NAME"},
			func(t api.Token) row { return row{t.ID, t.Role, cmp.Or(t.Plugin, blank), clock(t.CreatedAt), t.Name} })
	})
}

type tokenRevoke struct {
	ID string `arg:"" help:"The token's id, as listed."`
}

func (tokenRevoke) Help() string {
	return "If you revoke the admin token of the gateway itself, its next start writes a new admin.token.\n\n" +
		examples("gateway token revoke ID")
}

func (cmd *tokenRevoke) Run(ctx context.Context, op *operator) error {
	token, err := op.gateway.RevokeToken(ctx, cmd.ID)
	if err != nil {
		return op.orList(err, "token list")
	}
	return op.answer(token, func() { op.say("Revoked the %s token %s.", token.Role, token.ID) })
}
