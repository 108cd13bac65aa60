package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"

	"github.com/postlude-dev/postlude/api"
)

const formatVersion = 1

// ErrDataDirBusy is wrapped by OpenDataDir when another gateway has the directory.
var ErrDataDirBusy = errors.New("in use by another gateway")

// DataDir is a gateway's data directory, held against all others until Close
// or the end of the process. It is safe for concurrent use.
type DataDir struct {
	path string

	mu        sync.Mutex
	lock      *flock.Flock
	announced *flock.Flock // on urlFile; nil before Announce
}

// DefaultDataDir is "postlude" in the user's data folder.
func DefaultDataDir() string { return filepath.Join(xdg.DataHome, "postlude") }

// OpenDataDir takes a data directory, creating it if need be, and makes it
// private. It changes nothing in a folder that it refuses.
func OpenDataDir(path string) (*DataDir, error) {
	if path == "" {
		return nil, api.Invalidf("the data directory's path is empty: give one with --data")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, unusable(err)
	}
	if err := makeDir(path); err != nil {
		return nil, unusable(err)
	}
	if _, err := checkFormat(path); err != nil {
		return nil, err
	}
	d := &DataDir{path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, unusable(err)
	} else if !locked {
		return nil, busy(path)
	}
	if err := d.prepare(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func unusable(err error) error {
	return api.Invalidf("cannot use the data directory: %v: give a folder that you can write to with --data", err)
}

func busy(path string) error {
	where := ", which is starting or stopping"
	if url, _, running := FindGateway(path); running {
		where = ", at " + url
	}
	return fmt.Errorf("the data directory %s is %w%s: use that gateway, stop it, or give another folder with --data",
		path, ErrDataDirBusy, where)
}

func (d *DataDir) prepare() error {
	// Checked again because, before the lock, another gateway could still write it.
	fresh, err := checkFormat(d.path)
	if err != nil {
		return err
	}
	if err := os.Chmod(d.path, 0o700); err != nil {
		return unusable(err)
	}
	if fresh {
		if err := writeDurably(filepath.Join(d.path, formatFile), strconv.Itoa(formatVersion)); err != nil {
			return unusable(err)
		}
	}
	return nil
}

// leftovers may lie in a folder that is still new: the file system's own
// entries, and those of a first start that crashed.
var leftovers = []string{"lost+found", ".DS_Store", lockFile, formatFile + stagedSuffix}

// checkFormat refuses a folder that is neither fresh nor a data directory that we can read.
func checkFormat(path string) (fresh bool, err error) {
	// Listed first: a gateway that is starting writes the format before all else.
	entries, err := os.ReadDir(path)
	if err != nil {
		return false, unusable(err)
	}
	marker := filepath.Join(path, formatFile)
	text, err := readLine(marker)
	if errors.Is(err, fs.ErrNotExist) {
		for _, entry := range entries {
			if !slices.Contains(leftovers, entry.Name()) {
				return false, api.Invalidf("%s is not a Postlude data directory, and holds other files such as %s: "+
					"give a new or empty folder with --data", path, quote(entry.Name()))
			}
		}
		return true, nil
	} else if err != nil {
		return false, unusable(err)
	}
	switch version, err := strconv.Atoi(text); {
	case err != nil || version < 1:
		return false, api.Invalidf("%s holds %s, not a format version: restore the file from a backup", marker, quote(text))
	case version > formatVersion:
		return false, api.Invalidf("the data directory %s has format %d, which is newer than this gateway's %d: upgrade Postlude",
			path, version, formatVersion)
	}
	return false, nil
}

// Close withdraws the announcement and frees the directory. Closing twice is safe.
func (d *DataDir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return errors.Join(d.withdraw(), d.lock.Unlock())
}
