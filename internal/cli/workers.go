package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/agent"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/sdk/command"
)

const revokeLimit = 2 * time.Second

// loadPlugin reads a manifest, and checks that its command, if it has one, can be found.
func loadPlugin(dir string) (*config.Manifest, error) {
	manifest, err := config.LoadManifest(dir)
	if err != nil || manifest.Worker.Command == nil {
		return manifest, err
	}
	if _, err := command.Find(manifest.Worker.Command, manifest.Dir); err != nil {
		return nil, advised{fmt.Errorf("%s: worker.command: %w", dir, err),
			`Name a program on the PATH, or an executable file in the plugin's folder, as in "./work".`}
	}
	return manifest, nil
}

func install(ctx context.Context, admin *sdk.Client, manifest *config.Manifest, force bool) (api.Installed, error) {
	installed, err := admin.InstallPlugin(ctx, manifest.ID, manifest.JSON, api.InstallOptions{Force: force})
	if err != nil {
		return installed, fmt.Errorf("install %s: %w", manifest.Dir, err)
	}
	return installed, nil
}

// shift is one stretch of running a plugin's command on its claims.
type shift struct {
	manifest  *config.Manifest
	tokenName string
	untilIdle bool
	grace     span
	log       hclog.Logger
}

// work runs a shift under a token that lasts only as long.
func (g *localGateway) work(ctx context.Context, s shift) error {
	token, err := g.gateway.CreateToken(ctx, api.TokenRequest{Role: api.TokenPlugin, Plugin: s.manifest.ID, Name: s.tokenName})
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokeLimit)
		defer cancel()
		_, _ = g.gateway.RevokeToken(ctx, token.ID) // one that is left goes at a later start
	}()
	worker := s.manifest.Worker
	return agent.Run(ctx, g.gateway.WithToken(token.Token), agent.Options{
		Token: token.Token, Grace: s.grace.duration(),
		Command: worker.Command, Dir: s.manifest.Dir, StateDir: config.PluginStatePath(g.dataDir, s.manifest.ID),
		Concurrency: worker.Concurrency, Timeout: span(worker.TimeoutMs).duration(), View: worker.View, UntilIdle: s.untilIdle,
		Stdout: g.pluginStdout(), Stderr: &inertStream{to: g.Stderr}, Logger: s.log,
	})
}

// pluginStdout leaves a plugin's bytes alone unless a terminal would get them.
func (c *console) pluginStdout() io.Writer {
	if isTerminal(c.Stdout) {
		return &inertStream{to: c.Stdout}
	}
	return c.Stdout
}

// revokeTokens clears away the tokens of shifts that were killed.
func (g *localGateway) revokeTokens(ctx context.Context, name string) error {
	tokens, err := g.gateway.Tokens(ctx)
	if err != nil {
		return err
	}
	for _, token := range tokens {
		if token.Role == api.TokenPlugin && token.Name == name {
			if _, err := g.gateway.RevokeToken(ctx, token.ID); err != nil {
				return err
			}
		}
	}
	return nil
}
