package main

import (
	"cmp"
	"os"
	"strconv"
)

func knob(name string, d int) int {
	if n, err := strconv.Atoi(os.Getenv("K_" + name)); err == nil {
		return n
	}
	return d
}
func knobs(name, d string) string { return cmp.Or(os.Getenv("K_"+name), d) }
