package footprint

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestATrailKnowsWhenItWasBusyThoughTheClockWasSetBack(t *testing.T) {
	data, err := binary.Append([]byte("{}\n"), binary.BigEndian, []period{{10_500, 20_000}, {30_000, 31_000}, {12_000, 13_000}, {2000, 3000}})
	path := filepath.Join(t.TempDir(), "trail")
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	trail, err := readTrail(path)
	if err != nil {
		t.Fatal(err)
	}
	for at, want := range map[int64]bool{
		1999: false, 2000: true, 3000: true, 3001: false, 9999: false, 10_000: true, 15_000: true,
		20_000: true, 20_001: false, 31_000: true, 31_001: false,
	} {
		if trail.busyAt(at) != want {
			t.Errorf("busy at %d: want %t", at, want)
		}
	}
}
