package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func dieWithParent(attributes *syscall.SysProcAttr, signal syscall.Signal) {
	attributes.Pdeathsig = signal
}

// processorTimes gives what each process has used, to a hundredth of a second.
func processorTimes() map[int]processorTime {
	// The fields of stat in proc(5), counted from the one after the program's name.
	const parent, user, system, endedChildrenUser, endedChildrenSystem = 1, 11, 12, 13, 14
	const tick = 10 * time.Millisecond
	used := map[int]processorTime{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue // it has just ended
		}
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		field := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		own := time.Duration(field(user)+field(system)) * tick
		ended := time.Duration(field(endedChildrenUser)+field(endedChildrenSystem)) * tick
		used[pid] = processorTime{own, used[pid].children + ended}
		above := used[field(parent)]
		used[field(parent)] = processorTime{above.own, above.children + own}
	}
	return used
}
