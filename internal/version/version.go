// Package version names the build of a program.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// Of returns what a program prints for --version.
func Of(program string) string {
	var release string
	if build, ok := debug.ReadBuildInfo(); ok {
		release = build.Main.Version
	}
	return fmt.Sprintf("%s %s (%s, %s/%s)", program, cmp.Or(release, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
