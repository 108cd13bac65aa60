package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/postlude-dev/postlude/internal/transcript"
)

// Exclusions are patterns of paths to leave out. The zero value has none.
type Exclusions struct{ globs []string }

// Exclude reads shell patterns. One matches a path if it matches the names of
// any run of its components, or from the root if it is absolute.
func Exclude(patterns []string) (x Exclusions, err error) {
	for _, pattern := range patterns {
		glob := filepath.Clean(strings.TrimSuffix(strings.TrimPrefix(pattern, "**/"), "/**"))
		if _, err := filepath.Match(glob, ""); err != nil || pattern == "" {
			return x, fmt.Errorf("cannot exclude %q: give a path, or a pattern such as '*-scratch'", pattern)
		}
		if rest, atHome := strings.CutPrefix(glob, "~/"); atHome {
			home, err := os.UserHomeDir()
			if err != nil {
				return x, err
			}
			glob = filepath.Join(home, rest)
		}
		x.globs = append(x.globs, glob)
		if resolved, err := transcript.RealPath(glob); err == nil && resolved != glob {
			x.globs = append(x.globs, resolved)
		}
	}
	return x, nil
}

// Cover reports whether an absolute path, or a folder above it, is excluded.
func (x Exclusions) Cover(path string) bool {
	if path == "" {
		return false
	}
	names := strings.Split(path, "/")
	for _, glob := range x.globs {
		width := strings.Count(glob, "/") + 1
		for first := 0; first+width <= len(names); first++ {
			if matched, _ := filepath.Match(glob, strings.Join(names[first:first+width], "/")); matched {
				return true
			}
		}
	}
	return false
}

func (x Exclusions) String() string { return strings.Join(x.globs, "\n") }
