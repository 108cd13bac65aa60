package logging

import (
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"testing"
)

func TestSecretsAreWhollyRedacted(t *testing.T) {
	t.Setenv("POSTLUDE_TOKEN", "the-plugins-token\n")
	var out strings.Builder
	logger := New(&out)
	token, err := SecureToken(32)
	if err != nil || len(token) != 43 {
		t.Fatalf("token %q, error %v", token, err)
	}
	const odd = `pass "word"/&more`
	if err := errors.Join(AddSecret(odd), AddSecret("abcdefgh"), AddSecret("efghijkl")); err != nil {
		t.Fatal(err)
	}
	for range 2000 { // none is ever forgotten
		_, _ = SecureToken(16)
	}
	logger.With("bound", token).Info("<"+token+token+">", token, errors.New(odd), "deep", []any{url.QueryEscape(odd), "the-plugins-token", "abcdefghijkl"})
	want := strings.ReplaceAll(`"msg":"<##>","bound":"#","#":"#","deep":["#","#","#"]}`, "#", Mask)
	if !strings.HasSuffix(out.String(), want+"\n") {
		t.Errorf("logged %s", &out)
	}
	if _, err := SecureToken(15); err == nil || AddSecret("short") == nil {
		t.Error("a short token or secret was accepted")
	}
}

func TestLevels(t *testing.T) {
	for name, verbose := range map[string]bool{"": false, " Debug": true, "trace": true, "silent": false, "loud": false} {
		t.Setenv("POSTLUDE_LOG_LEVEL", name)
		var out strings.Builder
		logger := New(&out)
		if Verbose(logger) != verbose || (out.Len() > 0) != (name == "loud") {
			t.Errorf("%q: verbose is %t, and the log has %q", name, !verbose, &out)
		}
		out.Reset()
		Child(logger, slog.LevelError).Warn("hidden")
		Child(logger, slog.LevelDebug, "part", "sync").Debug("shown")
		if strings.Contains(out.String(), "hidden") || !strings.Contains(out.String(), `"msg":"shown","part":"sync"`) {
			t.Errorf("%q: the children logged %s", name, &out)
		}
	}
}
