//go:build linux || darwin

package command

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// TempDir makes a private temporary folder whose name starts with prefix.
// If this process ends before it calls remove, however it ends, the folder is
// removed once its commands are gone.
func TempDir(prefix string) (path string, remove func() error, err error) {
	path, err = filepath.Abs(filepath.Join(os.TempDir(), prefix+rand.Text()))
	if err != nil {
		return "", nil, err
	}
	// The guardian knows the name before the folder exists.
	line, err := send(order{Folder: path})
	if err != nil {
		return "", nil, err
	}
	remove = func() error {
		defer line.Close()
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		_, _ = line.pipes[stdin].Write([]byte{0}) // a guardian that is gone has nothing to forget
		return nil
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		_ = remove()
		return "", nil, err
	}
	return path, remove, nil
}
