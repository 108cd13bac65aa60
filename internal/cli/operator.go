package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/sdk"
)

const adminTokenVariable = "POSTLUDE_ADMIN_TOKEN"

// operator is a console with a gateway to talk to.
type operator struct {
	*console
	gateway *sdk.Client
}

// connect finds the gateway that the global flags name. The data folder's
// admin token goes only to the gateway that is running on that folder.
func connect(ctx context.Context, c *console, g *globals) (*operator, error) {
	localURL, adminToken, running := config.FindGateway(g.Data)
	url, token := cmp.Or(g.URL, localURL), g.Token
	if url == "" {
		return nil, advised{fmt.Errorf("no gateway is running on %s", g.Data),
			"Start one with " + c.command("serve") + ", or name another with --data or --url."}
	}
	local := running && strings.TrimSuffix(url, "/") == localURL
	if token == "" && local {
		token = cmp.Or(c.Getenv(adminTokenVariable), adminToken)
	}
	switch {
	case token == "" && local:
		return nil, advised{fmt.Errorf("%s has no admin.token to read", g.Data),
			"Set " + adminTokenVariable + " to the token that the gateway was started with."}
	case token == "":
		return nil, advised{errors.New("a gateway named by its URL needs a token"),
			"Set POSTLUDE_TOKEN. To get one, run `gateway token create --role admin` on the gateway's machine."}
	}
	client, err := sdk.New(url, token)
	if err != nil {
		return nil, err
	}
	// The client waits out a restart, but a person should hear at once that nothing is there.
	if err := client.WithRetryBudget(0).Ready(ctx); errors.Is(err, sdk.ErrUnreachable) {
		return nil, err
	}
	return &operator{c, client}, nil
}

// asTyped repeats the typed flags that chose the gateway, but never the token.
func (g *globals) asTyped(parsed *kong.Context) string {
	switch {
	case typed(parsed, "url"):
		return " --url " + shellWord(g.URL)
	case typed(parsed, "data"):
		return " --data " + shellWord(g.Data)
	default:
		return ""
	}
}
