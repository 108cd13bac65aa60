package secrets

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/internal/transcript"
)

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so -rapid.seed still picks another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// noise stands in for the random part, so that this file holds nothing that a scanner would report.
func noise(length int) string { return strings.Repeat("A1B2C3D4E5", length/10+1)[:length] }

var pemLine = noise(64)

// secretive has texts in which the secret is between « and ».
var secretive = map[string][]string{
	"anthropic-key":  {"«sk-ant-api03-" + noise(90) + "_-AA»"},
	"openai-key":     {"OPENAI_API_KEY=«sk-proj-" + noise(100) + "»"},
	"api-key":        {"«sk-" + noise(48) + "»."},
	"github-token":   {"https://«ghp_" + noise(36) + "»@github.com", "-«github_pat_" + noise(82) + "»"},
	"aws-key-id":     {"(«AKIA" + noise(16) + "»)"},
	"aws-secret":     {"aws_secret_access_key = «" + noise(38) + "/+»", `"SecretAccessKey": "«` + noise(40) + `»"`},
	"google-key":     {"?key=«AIza" + noise(35) + "»&q=1"},
	"slack-token":    {"«xoxb-1234-5678-" + noise(24) + "»"},
	"stripe-key":     {"«sk_live_" + noise(24) + "»"},
	"telegram-token": {"https://api.telegram.org/bot123456789:«AA" + noise(33) + "»/getMe"},
	"postlude-token": {"«postlude_" + noise(26) + "»"},
	"jwt":            {"«eyJ" + noise(20) + ".eyJ" + noise(30) + "." + noise(43) + "»"},
	"bearer-token":   {"Authorization: Bearer «" + noise(32) + "»."},
	"password":       {"postgres://app:«hunter2!»@db/app", "redis://:«s3cr3t»@cache"},
	"private-key": {
		"-----BEGIN RSA PRIVATE KEY-----\r\n«" + pemLine + "\r\n" + pemLine + "\r\nQQ==»\r\n-----END RSA PRIVATE KEY-----",
		"1\t-----BEGIN PRIVATE KEY-----\n2\t«" + pemLine + "\n3\t" + pemLine + "»\n(cut off here)",
	},
}

func TestShapes(t *testing.T) {
	for kind, texts := range secretive {
		for _, marked := range texts {
			before, rest, _ := strings.Cut(marked, "«")
			secret, after, _ := strings.Cut(rest, "»")
			plain, want := "é\n"+before+secret+after, "é\n"+before+"[masked:"+kind+"]"+after
			// A tool call's arguments are JSON.
			for text, want := range map[string]string{plain: want, strconv.Quote(plain): strconv.Quote(want)} {
				counts := Counts{}
				if got := counts.Mask(text); got != want || counts[kind] != 1 || counts.Total() != 1 {
					t.Errorf("got %q and %v, want %q", got, counts, want)
				}
			}
		}
	}
}

func TestLookalikesStay(t *testing.T) {
	for _, text := range []string{
		"sk-learn-is-a-library-for-machine-learning-in-python", "task-" + noise(40), "sk-ant-...", "ghp_short",
		"commit 3f786850e387550fdab836ed7e6dc881de23001b", "data:image/png;base64,QUJDAKIA" + noise(16), "ASIA" + noise(17),
		"Bearer $TOKEN", "Bearer YOUR_ACCESS_TOKEN_GOES_RIGHT_HERE", "postgres://user:password@host", "https://me:${PASS}@host",
		"http://localhost:8080/@scope/name", "npm_config_registry", "eyJ" + noise(40), "12:AA" + noise(33),
		"a file begins with -----BEGIN PRIVATE KEY----- and ends with -----END PRIVATE KEY-----",
	} {
		if got := (Counts{}).Mask(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestMaskingKeepsJSONAndIsFinal(t *testing.T) {
	pieces := []string{"\n", "\\", `"`, " ", "-", ".", ":", "@", "\x01", "u", noise(16), noise(33), noise(40), pemLine, "-----BEGIN ", "-----END"}
	for _, s := range shapes {
		pieces = append(pieces, s.lead)
	}
	for _, texts := range secretive {
		pieces = append(pieces, strings.NewReplacer("«", "", "»", "").Replace(" "+texts[0]+" "))
	}
	slices.Sort(pieces) // so that a seed repeats a run
	rapid.Check(t, func(t *rapid.T) {
		quoted, _ := jsontext.AppendQuote(nil, strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), ""))
		masked := Counts{}.Mask(string(quoted))
		if !jsontext.Value(masked).IsValid() {
			t.Fatalf("%s became %s", quoted, masked)
		}
	})
	for _, texts := range secretive {
		once := Counts{}.Mask(strings.NewReplacer("«", "", "»", "").Replace(strings.Join(texts, " ")))
		if twice := (Counts{}).Mask(once); twice != once {
			t.Errorf("%q became %q", once, twice)
		}
	}
}

func TestTheSamplesHaveNoFalseHits(t *testing.T) {
	paths, _ := filepath.Glob("../../../shared/samples/*/*.json*")
	if paths == nil {
		t.Skip("no samples beside the repository")
	}
	for _, path := range paths {
		f, err := transcript.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		counts := Counts{}
		for entry, err := range f.Entries("") {
			if err != nil {
				t.Fatal(err)
			}
			counts.MaskEntry(&entry)
		}
		if err := f.Close(); err != nil || counts.Total() > 0 {
			t.Errorf("%s: %v, %v", path, counts, err)
		}
	}
}

func BenchmarkMask(b *testing.B) {
	code, err := os.ReadFile("../transcript/detect.go")
	if err != nil {
		b.Fatal(err)
	}
	for name, piece := range map[string]string{"code": string(code), "leads": "sk- eyJ.://a:Bearer -----BEGIN PRIVATE KEY----- "} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(piece, 1<<20/len(piece))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Counts{}.Mask(text)
			}
		})
	}
}
