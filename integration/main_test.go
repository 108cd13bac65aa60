//go:build linux || darwin

package integration

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 90 * time.Second

// The built programs, and this one.
var gatewayBinary, agentBinary, testBinary string

// roles are what this binary can be other than a test: plugin commands and
// workers. A test file adds its own in init, and names them with role.
var roles = map[string]func(args []string) error{}

const roleFlag = "--role"

// role is the argv that runs this binary in a role. An error exits with 1.
func role(name string, args ...string) []string {
	return append([]string{testBinary, roleFlag, name}, args...)
}

func TestMain(m *testing.M) {
	var err error
	if len(os.Args) > 2 && os.Args[1] == roleFlag {
		if err = roles[os.Args[2]](os.Args[3:]); err == nil {
			os.Exit(0)
		}
	} else {
		err = buildAndRun(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "postlude-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder
	if testBinary, err = os.Executable(); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "../cmd/gateway", "../cmd/consumer-agent")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	gatewayBinary, agentBinary = filepath.Join(dir, "gateway"), filepath.Join(dir, "consumer-agent")

	// Nothing started here may find the user's own gateway or folders.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "POSTLUDE_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("XDG_DATA_HOME", filepath.Join(dir, "data"))
	_ = os.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	// The tests mostly wait, for elections above all, so more run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return err
	}
	m.Run()
	return nil
}

// noteSources lists the repository's folders. Go caches a test's result by the
// files that it has looked at, and knows nothing of the programs built above.
var noteSources = sync.OnceValue(func() error {
	return filepath.WalkDir("..", func(path string, entry fs.DirEntry, _ error) error {
		if path != ".." && entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
})

// eventually polls until done reports true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempFile(t testing.TB, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}
