//go:build !linux && !darwin

package command

import (
	"context"
	"errors"
	"fmt"
)

var errSystem = fmt.Errorf("%w: commands run only on Linux and macOS", errors.ErrUnsupported)

func run(_ context.Context, o order, _ Options) (*Result, error) {
	return nil, &StartError{o.Argv[0], errSystem}
}

// TempDir is not supported on this system.
func TempDir(string) (path string, remove func() error, err error) { return "", nil, errSystem }
