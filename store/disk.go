package store

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"

	"github.com/postlude-dev/postlude/api"
)

// Neither Pebble nor JetStream goes on well from a failed write, so writes stop before the disk is full.
const (
	// Below the reserve no new content is taken. Acks, pruning and purges go on, and they free space.
	reserveBytes = 256 << 20
	// Below the floor nothing is written.
	floorBytes = 64 << 20
	// A small disk keeps at most this part of itself in reserve.
	reserveShare = 4

	diskCadence = 5 * time.Millisecond
)

type disk struct {
	fs  vfs.FS
	dir string

	mu       sync.Mutex
	usage    vfs.DiskUsage
	measured time.Time
}

func (d *disk) measure() vfs.DiskUsage {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.measured) > diskCadence {
		// A file system that cannot tell reports no size, and so no reserve.
		d.usage, _ = d.fs.GetDiskUsage(d.dir)
		d.measured = time.Now()
	}
	return d.usage
}

// check refuses a write unless more than reserveBytes or floorBytes is free.
func (d *disk) check(level uint64) error {
	usage := d.measure()
	needed := min(reserveBytes, usage.TotalBytes/reserveShare) / (reserveBytes / level)
	if usage.AvailBytes < needed {
		return api.Errorf(api.CodeUnavailable, "the gateway's disk is full: %s is free and it needs %s; nothing was stored, and writes resume once there is room",
			humanize.IBytes(usage.AvailBytes), humanize.IBytes(needed))
	}
	return nil
}

// CheckRoom fails if a folder's disk is too full for any write.
func CheckRoom(dir string) error { return (&disk{fs: vfs.Default, dir: dir}).check(floorBytes) }

// Disk returns how many bytes are free, and whether that is too few to take new content.
func (s *Store) Disk() (free int64, full bool) {
	return int64(s.disk.measure().AvailBytes), s.disk.check(reserveBytes) != nil
}
