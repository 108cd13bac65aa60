package config

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

const (
	holderVariable = "POSTLUDE_TEST_HOLD_DATA_DIR"
	announcedURL   = "http://gateway.invalid:7480"
)

func open(t *testing.T, path string) *DataDir {
	t.Helper()
	dir := must(OpenDataDir(path))
	t.Cleanup(func() { check(dir.Close()) })
	return dir
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	if got := must(os.Stat(path)).Mode().Perm(); got != want {
		t.Errorf("%s has mode %o, want %o", path, got, want)
	}
}

func wantRunning(t *testing.T, path string, want bool) {
	t.Helper()
	if url, _, running := FindGateway(path); running != want || (url == announcedURL) != want {
		t.Errorf("running is %v at %q, want %v", running, url, want)
	}
}

// folderWith makes a folder that everybody may read.
func folderWith(t *testing.T, files map[string]string) string {
	path := t.TempDir()
	check(os.Chmod(path, 0o755))
	for name, text := range files {
		check(os.WriteFile(filepath.Join(path, name), []byte(text), 0o644))
	}
	return path
}

func TestOpenMakesAPrivateDirectory(t *testing.T) {
	for _, path := range []string{
		filepath.Join(t.TempDir(), "new", "data"),
		folderWith(t, nil),
		folderWith(t, map[string]string{"lost+found": ""}),
		folderWith(t, map[string]string{lockFile: "", formatFile + stagedSuffix: ""}),
		folderWith(t, map[string]string{formatFile: "1\r\n", "notes.txt": ""}),
	} {
		check(open(t, path).Close())
		wantMode(t, path, 0o700)
		if got := must(readLine(filepath.Join(path, formatFile))); got != "1" {
			t.Errorf("format is %q", got)
		}
		open(t, path)
	}
}

func TestARefusedFolderIsLeftAlone(t *testing.T) {
	for word, files := range map[string]map[string]string{
		"notes.txt":            {"notes.txt": ""},
		".profile":             {".profile": "", lockFile: ""},
		"newer":                {formatFile: "2\n"},
		"not a format version": {formatFile: ""},
	} {
		path := folderWith(t, files)
		_, err := OpenDataDir(path)
		wantProblem(t, err, api.CodeInvalidInput, path, word)
		wantRunning(t, path, false)
		wantMode(t, path, 0o755)
		if entries := must(os.ReadDir(path)); len(entries) != len(files) {
			t.Errorf("the folder now holds %v", entries)
		}
	}
	for _, path := range []string{"", filepath.Join(folderWith(t, map[string]string{"file": ""}), "file")} {
		_, err := OpenDataDir(path)
		wantProblem(t, err, api.CodeInvalidInput, "--data")
	}
}

func TestAnnouncement(t *testing.T) {
	path := t.TempDir()
	dir := open(t, path)
	wantRunning(t, path, false)
	check(dir.Announce("http://earlier.invalid"))
	check(dir.Announce(announcedURL))
	wantRunning(t, path, true)
	check(dir.Close())
	wantRunning(t, path, false)
	if _, err := os.Stat(filepath.Join(path, urlFile)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the URL stayed: %v", err)
	}

	check(open(t, path).Announce(announcedURL))
	if dir.Announce("http://late.invalid") == nil {
		t.Error("a closed directory announced")
	}
	check(dir.Close())
	wantRunning(t, path, true)
}

func TestAdminToken(t *testing.T) {
	path := t.TempDir()
	dir := open(t, path)
	if got := must(dir.ReadAdminToken()); got != "" {
		t.Errorf("token is %q", got)
	}
	check(os.WriteFile(filepath.Join(path, tokenFile), []byte("\ufeffedited\r\n"), 0o644))
	if got := must(dir.ReadAdminToken()); got != "edited" {
		t.Errorf("token is %q", got)
	}
	check(dir.WriteAdminToken("written"))
	wantMode(t, filepath.Join(path, tokenFile), 0o600)
	check(dir.Announce(announcedURL))
	if _, token, _ := FindGateway(path); token != "written" {
		t.Errorf("token is %q", token)
	}
}

func TestEachPluginHasItsOwnFolder(t *testing.T) {
	root := t.TempDir()
	ids := []string{"a", "A", "a/b", "a.b", "../../a", "", "插件", strings.Repeat("x", 1024)}
	for _, id := range ids {
		check(os.MkdirAll(PluginStatePath(root, id), 0o700))
	}
	if entries := must(os.ReadDir(filepath.Join(root, "plugins"))); len(entries) != len(ids) {
		t.Errorf("folders are %v", entries)
	}
}

// holdDataDir plays a gateway whose child outlives it. Both end with their stdin.
func holdDataDir(path string) {
	dir := must(OpenDataDir(path))
	check(dir.Announce(announcedURL))
	child := exec.Command("cat")
	child.Stdin = os.Stdin
	check(child.Start())
	fmt.Println("ready")
	must(io.Copy(io.Discard, os.Stdin))
	check(dir.Close())
}

func TestTheLockDiesWithItsProcess(t *testing.T) {
	path := t.TempDir()
	stdin, keepAlive, err := os.Pipe()
	check(err)
	defer stdin.Close()
	defer keepAlive.Close()
	holder := exec.CommandContext(t.Context(), must(os.Executable()))
	holder.Env = append(os.Environ(), holderVariable+"="+path)
	holder.Stdin, holder.Stderr = stdin, os.Stderr
	output := must(holder.StdoutPipe())
	check(holder.Start())
	must(bufio.NewReader(output).ReadString('\n'))

	wantRunning(t, path, true)
	_, err = OpenDataDir(path)
	if !errors.Is(err, ErrDataDirBusy) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), announcedURL) {
		t.Errorf("got %v, want a busy directory with its URL", err)
	}

	check(holder.Process.Kill())
	if holder.Wait() == nil {
		t.Error("the holder ended by itself")
	}
	wantRunning(t, path, false)
	open(t, path)
	wantRunning(t, path, false) // the directory is held again, but the URL is still the dead one's
}

func TestAskingNeverKeepsAGatewayFromStarting(t *testing.T) {
	path := t.TempDir()
	done := make(chan struct{})
	var asker sync.WaitGroup
	defer asker.Wait()
	defer close(done)
	asker.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				if url, _, running := FindGateway(path); running && url != announcedURL {
					t.Errorf("running at %q", url)
				}
			}
		}
	})
	for range 30 {
		dir := open(t, path)
		check(dir.Announce(announcedURL))
		check(dir.Close())
	}
}

func TestOneOfManyFirstStartsWins(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	dirs := make([]*DataDir, 8)
	var starts sync.WaitGroup
	for i := range dirs {
		starts.Go(func() {
			var err error
			if dirs[i], err = OpenDataDir(path); err != nil && !errors.Is(err, ErrDataDirBusy) {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	winners := 0
	for _, dir := range dirs {
		if dir != nil {
			winners++
			check(dir.Close())
		}
	}
	if winners != 1 {
		t.Errorf("%d gateways have the directory", winners)
	}
}
