package command

import "testing"

func TestHint(t *testing.T) {
	for want, dependency := range map[string]NativeDependency{
		"run `pnpm approve-builds`, then `pnpm rebuild sharp`.": {},
		"run `npm rebuild sharp`.":                              {Manager: "npm"},
		"run `make`, then `node get.js`.":                       {Manager: "yarn", RebuildCommand: "make", DownloadCommand: "node get.js"},
	} {
		dependency.PackageName = "sharp"
		if got := dependency.Hint(); got != "sharp needs its native part built: "+want {
			t.Errorf("got %q, want it to end %q", got, want)
		}
	}
}
