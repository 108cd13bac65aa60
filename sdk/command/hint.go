package command

import (
	"cmp"
	"slices"
	"strings"
)

// NativeDependency is an npm package whose native part may not have been built.
type NativeDependency struct {
	PackageName string
	Manager     string // pnpm, the default, npm or yarn

	// These replace, or add to, the manager's usual commands.
	ApproveBuildsCommand, RebuildCommand, DownloadCommand string
}

// Hint says, in a sentence, how to get the package built.
func (d NativeDependency) Hint() string {
	manager := cmp.Or(d.Manager, "pnpm")
	if manager == "pnpm" {
		d.ApproveBuildsCommand = cmp.Or(d.ApproveBuildsCommand, "pnpm approve-builds")
	}
	steps := []string{d.ApproveBuildsCommand, cmp.Or(d.RebuildCommand, manager+" rebuild "+d.PackageName), d.DownloadCommand}
	steps = slices.DeleteFunc(steps, func(step string) bool { return step == "" })
	return d.PackageName + " needs its native part built: run `" + strings.Join(steps, "`, then `") + "`."
}
