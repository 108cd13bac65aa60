package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/internal/hosttest"
)

func TestMain(m *testing.M) { hosttest.Main(m) }

func TestAHookNeverFailsItsHost(t *testing.T) {
	silent, _ := io.Pipe()
	defer silent.Close()
	for input, complaint := range map[io.Reader]string{
		strings.NewReader(""):   "not a JSON object",
		strings.NewReader("[1"): "not a JSON object",
		strings.NewReader("{}"): "neither session_id nor transcript_path",
		silent:                  "no JSON value came",
	} {
		var stdout, stderr strings.Builder
		code := Run(t.Context(), []string{"hook", "--data", t.TempDir()},
			Process{Stdin: input, Stdout: &stdout, Stderr: &stderr, Getenv: func(string) string { return "" }})
		if code != 0 || stdout.Len() > 0 || !strings.Contains(stderr.String(), complaint) {
			t.Errorf("exit %d, stdout %q, stderr %q, want %q", code, &stdout, &stderr, complaint)
		}
	}
}
