package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const stagedSuffix = ".new"

// readLine reads a file of one line, however an editor saved it.
func readLine(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), err
}

// writeDurably replaces a private file of one line. A crash leaves the old or the new.
func writeDurably(path, line string) error {
	staged, err := stage(path, line)
	if err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// stage writes and syncs the file that is to replace path.
func stage(path, line string) (staged string, err error) {
	staged = path + stagedSuffix
	if err := os.RemoveAll(staged); err != nil {
		return "", err
	}
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(line + "\n")
	return staged, errors.Join(err, file.Sync(), file.Close())
}

// makeDir is os.MkdirAll for private folders that must outlast a power cut.
func makeDir(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
