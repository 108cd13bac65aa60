// Package hosttest writes sessions as agent hosts do, for tests.
package hosttest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/adrg/xdg"
	"github.com/klauspost/compress/zstd"
)

// Main runs a package's tests with a state folder of their own, in place of the user's.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "postlude-state-")
	if err == nil {
		defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder
		err = os.Setenv("XDG_STATE_HOME", dir)
	}
	if err != nil {
		panic(err)
	}
	xdg.Reload()
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Append adds text to a file, which it makes if need be, as if at the given time.
func Append(t testing.TB, path, text string, at time.Time) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(t, err)
	_, err = file.WriteString(text)
	check(t, err)
	check(t, file.Close())
	check(t, os.Chtimes(path, at, at))
}

// Claude is a Claude Code session.
type Claude struct {
	ID, Dir  string
	Agent    string // of a subagent
	Headless bool
	At       time.Time
}

// Said is the lines in which the person says each of the texts.
func (c Claude) Said(texts ...string) string {
	entrypoint := "cli"
	if c.Headless {
		entrypoint = "sdk-cli"
	}
	var lines strings.Builder
	for _, text := range texts {
		fmt.Fprintf(&lines, `{"type":"user","sessionId":%q,"cwd":%q,"entrypoint":%q,"isSidechain":%t,"agentId":%q,"timestamp":%q,"message":{"content":%q}}`+"\n",
			c.ID, c.Dir, entrypoint, c.Agent != "", c.Agent, c.At.Format(time.RFC3339Nano), text)
	}
	return lines.String()
}

// Opening is the first record of an OpenClaw session.
func Opening(id string) string {
	return fmt.Sprintf(`{"type":"session","version":3,"id":%q}`+"\n", id)
}

// Message is an OpenClaw record.
func Message(role, text string) string {
	return fmt.Sprintf(`{"type":"message","parentId":null,"message":{"role":%q,"content":%q}}`+"\n", role, text)
}

// Reset is the record that OpenClaw adds for /new.
const Reset = `{"type":"reset","reason":"new"}` + "\n"

// Compress packs text with zstd.
func Compress(t testing.TB, text string) []byte {
	t.Helper()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	check(t, err)
	return encoder.EncodeAll([]byte(text), nil)
}
