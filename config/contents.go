package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/postlude-dev/postlude/lanes"
)

const (
	formatFile     = "postlude.format"
	lockFile       = "postlude.lock"
	deploymentFile = "postlude.deployment"
	urlFile        = "gateway.url"
	tokenFile      = "admin.token"
)

// Alone is the deployment of a gateway that has its broker to itself.
const Alone = "a single node"

// PebblePath is the store's folder.
func (d *DataDir) PebblePath() string { return filepath.Join(d.path, "pebble") }

// BrokerPath is the embedded broker's folder.
func (d *DataDir) BrokerPath() string { return filepath.Join(d.path, "broker") }

// PluginStatePath is the folder of one plugin's files in a data directory, whatever its id holds.
func PluginStatePath(dataDir, pluginID string) string {
	return filepath.Join(dataDir, "plugins", lanes.Token(pluginID))
}

// ReadAdminToken returns the token in admin.token, or "" if there is none.
func (d *DataDir) ReadAdminToken() (string, error) { return d.readIfPresent(tokenFile) }

// WriteAdminToken replaces admin.token. It is on disk when this returns.
func (d *DataDir) WriteAdminToken(token string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return writeDurably(filepath.Join(d.path, tokenFile), token)
}

// Deployment returns what the directory's data belongs to, or "" if it has none yet.
func (d *DataDir) Deployment() (string, error) { return d.readIfPresent(deploymentFile) }

// SetDeployment records what the directory's data belongs to.
func (d *DataDir) SetDeployment(deployment string) error {
	return writeDurably(filepath.Join(d.path, deploymentFile), deployment)
}

// SeedPath is where a single node's data waits, as a backup, until its new cluster has it.
func (d *DataDir) SeedPath() string { return filepath.Join(d.path, "seed.backup") }

// Path is the directory itself.
func (d *DataDir) Path() string { return d.path }

// Clear deletes the store's and the broker's folders.
func (d *DataDir) Clear() error {
	if err := errors.Join(os.RemoveAll(d.PebblePath()), os.RemoveAll(d.BrokerPath())); err != nil {
		return fmt.Errorf("clear the data directory: %w", err)
	}
	return nil
}

func (d *DataDir) readIfPresent(name string) (string, error) {
	line, err := readLine(filepath.Join(d.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return line, err
}
