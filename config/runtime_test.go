package config

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/api"
)

func patched(patches ...string) (authored []byte) {
	for _, patch := range patches {
		authored = must(PatchRuntime(authored, []byte(patch)))
	}
	return authored
}

func describe(patches ...string) api.Config {
	return must(ParseRuntime(patched(patches...))).Describe()
}

func TestDefaults(t *testing.T) {
	const want = `{"claims":{"leaseMs":30000,"maxAttempts":5,"retryBaseMs":1000,"sweepCadenceMs":1000},` +
		`"retention":{"pruneAfterMs":1209600000,"backstopMs":2592000000},"plugins":{}}`
	if got := describe().Config; string(got) != want {
		t.Errorf("defaults are %s", got)
	}
}

func TestOnlyWhatWasWrittenIsStored(t *testing.T) {
	authored := patched(`{"claims": {"leaseMs": 1, "maxAttempts": 2}}`, ` {"claims": {"maxAttempts": null}}`+"\r\n")
	if string(authored) != `{"claims":{"leaseMs":1}}` {
		t.Errorf("authored is %s", authored)
	}
	if got := must(ParseRuntime(authored)).Claims; got != (Claims{1, 5, 1000, 1000}) {
		t.Errorf("claims are %+v", got)
	}
}

func TestMergePatch(t *testing.T) {
	plugin := func(config string) string { return `{"plugins":{"a.b/c":{"config":` + config + `}}}` }
	for _, c := range []struct{ before, patch, after string }{
		{`{"a":1,"b":2}`, `{"a":null,"c":3}`, `{"b":2,"c":3}`},
		{`{"a":{"b":1}}`, `{"a":{"c":{"d":null}}}`, `{"a":{"b":1,"c":{}}}`},
		{`{"a":[1,2]}`, `{"a":[null,{"b":null}]}`, `{"a":[null,{"b":null}]}`},
		{`{"a":[1]}`, `{"a":{"b":"<&>"}}`, `{"a":{"b":"<&>"}}`},
		{`{"a":{"b":1}}`, `{"a":false}`, `{"a":false}`},
		{`{"id":12345678901234567891}`, `{"x":0.10000000000000000001}`, `{"id":12345678901234567891,"x":0.10000000000000000001}`},
	} {
		if got := describe(plugin(c.before), plugin(c.patch)).Config; !strings.Contains(string(got), `{"config":`+c.after+`}`) {
			t.Errorf("%s with %s gives %s, want %s", c.before, c.patch, got, c.after)
		}
	}
}

func TestHashFollowsMeaning(t *testing.T) {
	for _, same := range [][2]api.Config{
		{describe(), describe(`{"claims": {"leaseMs": 30000}}`)},
		{describe(), describe(`{"plugins": {"a": {"config": {}}}}`, `{"plugins": {"a": {"config": null}}}`)},
		{describe(`{"plugins":{"a":{"config":{"l":[{"x":1,"y":2}]}}}}`), describe(`{"plugins":{"a":{"config":{"l":[{"y":2, "x":1}]}}}}`)},
	} {
		if same[0].Hash != same[1].Hash {
			t.Errorf("%s and %s have different hashes", same[0].Config, same[1].Config)
		}
	}
	if describe().Hash == describe(`{"claims": {"leaseMs": 30001}}`).Hash {
		t.Error("a change kept the hash")
	}
}

func TestBadPatches(t *testing.T) {
	for patch, words := range map[string][]string{
		``:                                    {"not a JSON object"},
		`null`:                                {"not a JSON object"},
		`{"claims": `:                         {"not valid JSON"},
		`{} {}`:                               {"goes on"},
		`{"claims": {}, "claims": {}}`:        {"duplicate"},
		`{"claim": {}}`:                       {"claim is not", "claims, retention, plugins"},
		`{"claims": {"leaseMS": 1}}`:          {"claims.leaseMS", "leaseMs"},
		`{"claims": 1}`:                       {"claims is a number", "object"},
		`{"claims": {"leaseMs": 0}}`:          {"claims.leaseMs is 0", "null"},
		`{"claims": {"leaseMs": "30s"}}`:      {"claims.leaseMs is a string", "whole number"},
		`{"claims": {"maxAttempts": 1.5}}`:    {"claims.maxAttempts is 1.5"},
		`{"retention": {"backstopMs": -1}}`:   {"retention.backstopMs is -1"},
		`{"plugins": {"a": {"setting": {}}}}`: {"plugins.a.setting", "config"},
		`{"plugins": {"": {"config": {}}}}`:   {"plugins", "id is missing"},

		`{"retention": {"pruneAfterMs": 3153600000001}}`:        {"3153600000000"},
		`{"retention": {"pruneAfterMs": 99999999999999999999}}`: {"99999999999999999999", "3153600000000"},
	} {
		_, err := PatchRuntime(nil, []byte(patch))
		wantProblem(t, err, api.CodeInvalidInput, words...)
	}
	patched(`{"retention": {"pruneAfterMs": 3153600000000}}`)
}

func TestRuntimeLimits(t *testing.T) {
	_, err := PatchRuntime(nil, []byte(strings.Repeat(`{"a":`, 100_000)))
	wantProblem(t, err, api.CodeTooLarge, "64 levels")

	half := func(id string) string {
		return `{"plugins":{"` + id + `":{"config":{"text":"` + strings.Repeat("x", maxRuntimeBytes/2) + `"}}}}`
	}
	_, err = PatchRuntime(patched(half("a")), []byte(half("b")))
	wantProblem(t, err, api.CodeTooLarge, "the configuration", "1024 KiB")
}

func TestBackoff(t *testing.T) {
	for _, c := range []struct {
		base     int64
		failures int
		jitter   float64
		want     int64
	}{
		{1000, 0, 0, 1000}, {1000, 1, 0, 1000}, {1000, 2, 0, 2000}, {1000, 4, 0.5, 8800}, {1000, 11, 0, 600_000},
		{1, math.MaxInt, 0.99, 600_000}, {math.MaxInt64, 64, 0.99, 600_000}, {1, math.MinInt, 0, 1},
	} {
		if got := Backoff(c.base, c.failures, c.jitter); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		base, failures := rapid.Int64Min(1).Draw(t, "base"), rapid.IntRange(1, 200).Draw(t, "failures")
		wait := Backoff(base, failures, rapid.Float64Range(0, 0.999).Draw(t, "jitter"))
		if wait < min(base, maxBackoffMs) || wait > maxBackoffMs || wait > Backoff(base, failures+1, 0) {
			t.Fatalf("wait is %d", wait)
		}
	})
}
