package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/sdk"
)

// user types commands. Its environment is its own, and always names a temporary data folder.
type user struct {
	t     *testing.T
	env   map[string]string
	stdin string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	return &user{t: t, env: map[string]string{"POSTLUDE_DATA": filepath.Join(t.TempDir(), "data")}}
}

// newOperator is a user on the machine of a running gateway.
func newOperator(t *testing.T) (*user, *gatewaytest.Gateway) {
	u, gateway := newUser(t), gatewaytest.Start(t)
	u.env["POSTLUDE_DATA"] = gateway.Dir
	return u, gateway
}

type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// started is a command in progress.
type started struct {
	t              *testing.T
	args           []string
	stdout, stderr screen
	interrupt      func()
	done           chan struct{}
	code           int
}

func (u *user) start(args ...string) *started {
	ctx, cancel := context.WithTimeout(u.t.Context(), 2*time.Minute)
	s := &started{t: u.t, args: args, interrupt: cancel, done: make(chan struct{})}
	process := Process{strings.NewReader(u.stdin), &s.stdout, &s.stderr, func(name string) string { return u.env[name] }}
	go func() {
		defer close(s.done)
		s.code = Run(ctx, args, process)
	}()
	u.t.Cleanup(func() { cancel(); <-s.done })
	return s
}

func (s *started) exits(code int) *started {
	s.t.Helper()
	if <-s.done; s.code != code {
		s.t.Fatalf("gateway %q exited %d, want %d\n%s%s", s.args, s.code, code, &s.stdout, &s.stderr)
	}
	return s
}

func (u *user) ok(args ...string) *started {
	u.t.Helper()
	return u.start(args...).exits(0)
}

func (u *user) fails(args ...string) *started {
	u.t.Helper()
	return u.start(args...).exits(exitFailed)
}

func (s *started) prints(parts ...string) *started {
	s.t.Helper()
	return s.shows("stdout", s.stdout.String(), parts)
}

func (s *started) remarks(parts ...string) *started {
	s.t.Helper()
	return s.shows("stderr", s.stderr.String(), parts)
}

// shows ignores how columns are padded.
func (s *started) shows(stream, text string, parts []string) *started {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			s.t.Errorf("%s of gateway %q lacks %q:\n%s", stream, s.args, part, text)
		}
	}
	return s
}

// ask runs a command with --json.
func ask[T any](u *user, args ...string) (answer T) {
	u.t.Helper()
	check(u.t, json.Unmarshal([]byte(u.ok(append(args, "--json")...).stdout.String()), &answer))
	return answer
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// pluginWith makes the folder of a plugin with the consumer ID:work, which runs a shell script.
func pluginWith(t *testing.T, id, script string) string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "work.sh"), script)
	write(t, filepath.Join(dir, "openclaw.plugin.json"),
		fmt.Sprintf(`{id: %q, version: "1.2", sessionConsumers: [{effectKind: "work"}], worker: {command: ["sh", "work.sh"]}}`, id))
	return dir
}

const echoSession = `sed 's/.*"sessionId":"\([^"]*\)".*/\1/'`

func chat(id string, texts ...string) api.Session {
	session := api.Session{SessionHeader: api.SessionHeader{SessionID: id}}
	for _, text := range texts {
		session.Entries = append(session.Entries, api.Entry{Role: api.RoleUser, Text: text})
	}
	return session
}

// folderOf writes each session to a file of its own.
func folderOf(t *testing.T, sessions ...api.Session) string {
	dir := t.TempDir()
	for i, session := range sessions {
		text, err := json.Marshal(session)
		check(t, err)
		write(t, filepath.Join(dir, fmt.Sprint(i, ".json")), string(text))
	}
	return dir
}

func end(t *testing.T, gateway *gatewaytest.Gateway, sessions ...api.Session) {
	t.Helper()
	for _, session := range sessions {
		_, err := gateway.Admin.EndSession(t.Context(), session)
		check(t, err)
	}
}

const notesManifest = `{id: "notes", sessionConsumers: [{effectKind: "work"}]}`

// kill ends a session, and fails the plugin's claim on it for good.
func kill(t *testing.T, gateway *gatewaytest.Gateway, plugin *sdk.Client, session api.Session, failure string) api.Claim {
	t.Helper()
	end(t, gateway, session)
	claims, err := plugin.Claim(t.Context(), api.ClaimRequest{WaitMs: 60_000, LeaseOwner: session.SessionID})
	check(t, err)
	_, err = plugin.Ack(t.Context(), claims[0].ClaimID, api.Ack{Kind: api.AckFailed, Error: failure, Retryable: new(false)})
	check(t, err)
	return claims[0]
}
