package config

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(holderVariable); path != "" {
		holdDataDir(path)
		return
	}
	// Set before the flags are parsed, so -rapid.seed still picks another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantProblem(t *testing.T, err error, code api.Code, words ...string) {
	t.Helper()
	if api.CodeOf(err) != code {
		t.Errorf("got %q (%v), want %s with %q", api.CodeOf(err), err, code, words)
		return
	}
	t.Log(err)
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}
