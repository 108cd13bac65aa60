package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Announce tells FindGateway where this gateway listens, until Close.
//
// The URL's file has a lock of its own, taken before the file gets its name.
// So a URL counts only while its writer lives, and those who ask never touch a
// lock that a starting gateway needs.
func (d *DataDir) Announce(url string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.lock.Locked() {
		return fs.ErrClosed
	}
	path := filepath.Join(d.path, urlFile)
	staged, err := stage(path, writeLine(url))
	if err != nil {
		return err
	}
	lock := flock.New(staged)
	if err := lock.Lock(); err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return errors.Join(err, lock.Unlock())
	}
	previous := d.announced
	if d.announced = lock; previous != nil {
		return previous.Unlock()
	}
	return nil
}

func (d *DataDir) withdraw() error {
	lock := d.announced
	if lock == nil {
		return nil
	}
	d.announced = nil
	return errors.Join(os.RemoveAll(filepath.Join(d.path, urlFile)), lock.Unlock())
}

// FindGateway looks for the gateway that serves a data directory, and changes
// nothing there. One that has not announced itself yet is not running.
// adminToken is "" if the directory has none.
func FindGateway(path string) (url, adminToken string, running bool) {
	announcement := filepath.Join(path, urlFile)
	probe := flock.New(announcement, flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	if abandoned, err := probe.TryRLock(); abandoned || err != nil {
		return "", "", false
	}
	url, err := readLine(announcement)
	if err != nil {
		return "", "", false
	}
	adminToken, _ = readLine(filepath.Join(path, tokenFile))
	return url, adminToken, true
}
