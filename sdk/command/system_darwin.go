package command

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

func groupLeader() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// On macOS every orphan goes to launchd.
func adoptOrphans()   {}
func children() []int { return nil }
