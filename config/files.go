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

// writeDurably replaces a private file of one line.
func writeDurably(path, line string) error { return ReplaceFile(path, writeLine(line)) }

func writeLine(line string) func(*os.File) error {
	return func(file *os.File) error {
		_, err := file.WriteString(line + "\n")
		return err
	}
}

// ReplaceFile replaces a private file with what write writes. A crash or an error leaves the old or the new.
func ReplaceFile(path string, write func(*os.File) error) error {
	staged, err := stage(path, write)
	if err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// RemoveFile removes a file so that no crash brings it back.
func RemoveFile(path string) error {
	if err := os.Remove(path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// stage writes and syncs the file that is to replace path.
func stage(path string, write func(*os.File) error) (staged string, err error) {
	staged = path + stagedSuffix
	if err := os.Remove(staged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	file, err := os.OpenFile(staged, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(staged))
	}
	return staged, nil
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
