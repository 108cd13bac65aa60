package main

import "syscall"

// macOS has neither a signal for a parent's death nor /proc.

func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}

func processorTimes() map[int]processorTime { return nil }
