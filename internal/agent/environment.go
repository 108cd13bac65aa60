package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/adrg/xdg"

	"github.com/postlude-dev/postlude/internal/footprint"
	"github.com/postlude-dev/postlude/lanes"
)

// environment is what all of a plugin's commands start with: ours, without the
// variables that may hold the gateway's secrets.
func environment(url string, opts Options) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "POSTLUDE_") || strings.HasPrefix(variable, "NATS_")
	})
	return append(env,
		"PWD="+opts.Dir,
		"POSTLUDE_URL="+url,
		"POSTLUDE_TOKEN="+opts.Token,
		footprint.Variable+"=1",
	)
}

// makeStateDir creates the plugin's state directory and returns its absolute path.
func makeStateDir(path, consumerID string) (string, error) {
	if path == "" {
		plugin := consumerID[:max(strings.LastIndexByte(consumerID, ':'), 0)]
		path = filepath.Join(xdg.StateHome, "postlude", "plugins", lanes.Token(plugin))
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", fmt.Errorf("create the plugin's state directory: %w", err)
	}
	return filepath.Abs(path)
}
