package kv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	gocmp "github.com/google/go-cmp/cmp"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/store"
)

const badOptions = `{"ok":false,"code":"PLUGIN_STATE_INVALID_INPUT","operation":"open"}`

// differences are the answers, by case and line, that are not OpenClaw's on purpose.
var differences = map[string]string{
	"15:6":  `{"ok":true,"value":false}`, // an expired entry is absent, swept or not
	"16:11": badOptions,                  // a bad defaultTtlMs is a bad option
	"16:12": badOptions,
	"20:2":  badOptions, // only ASCII letters are letters
	"20:3":  badOptions,
}

func TestRecordedCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	if len(files) != 51 {
		t.Fatalf("found %d cases, want 51", len(files))
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			p := &replay{rig: newRig(t), saved: map[string]string{}}
			p.forget()
			text, err := os.ReadFile(file)
			p.check(err)
			for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
				s := decode[step](t, expand(line))
				if s.Op == "dbExists" {
					s.Want = jsontext.Value(`{"ok":true,"value":0}`) // our measure of nothing stored
				}
				want := cmp.Or(differences[fmt.Sprintf("%.2s:%d", filepath.Base(file), i+2)], string(s.Want))
				if diff := gocmp.Diff(decode[any](t, want), outcome(p.play(s))); diff != "" {
					t.Errorf("line %d: %.200s\n%s", i+2, line, diff)
				}
			}
		})
	}
}

type step struct {
	Op        string                    `json:"op"`
	Store     string                    `json:"store"`
	Plugin    string                    `json:"plugin"`
	T         *int64                    `json:"t"`
	As        string                    `json:"as"`
	Using     string                    `json:"using"`
	Text      string                    `json:"text"`
	Want      jsontext.Value            `json:"want"`
	Arguments map[string]jsontext.Value `json:",embed"`
}

type opened struct {
	owner   Owner
	kind    api.StateKind
	options jsontext.Value
}

type replay struct {
	*rig
	handles map[string]opened
	clients map[Owner]*sdk.Client
	saved   map[string]string // comparisons and claims, as the members that pass them back
}

func (p *replay) forget() { p.handles, p.clients = map[string]opened{}, map[Owner]*sdk.Client{} }

func (p *replay) play(s step) (any, error) {
	if s.T != nil {
		p.now = epoch + *s.T
	}
	switch name := cmp.Or(s.Store, "s"); s.Op {
	case "open", "openBlob", "openQueue":
		return absentValue, p.open(name, s)
	case "restart":
		p.Restart()
		p.forget()
		return absentValue, nil
	case "dbExists":
		return float64(p.rows()), nil
	case "corrupt":
		p.corrupt(decode[string](p.t, string(s.Arguments["namespace"])), decode[string](p.t, string(s.Arguments["key"])))
		return absentValue, nil
	case "keys":
		s.Op = "entries"
		entries, err := p.invoke(p.handles[name], s)
		keys := []any{}
		for _, entry := range entries.([]any) {
			keys = append(keys, entry.(map[string]any)["key"])
		}
		return keys, err
	default:
		return p.invoke(p.handles[name], s)
	}
}

func (p *replay) open(name string, s step) error {
	plugin := cmp.Or(s.Plugin, "p")
	kinds := map[string]api.StateKind{"open": api.KindKeyed, "openBlob": api.KindBlob, "openQueue": api.KindQueue}
	h := opened{Owner{Num: uint64(plugin[0]), ID: plugin}, kinds[s.Op], s.Arguments["options"]}
	if _, err := p.invoke(h, step{Op: "open", Arguments: map[string]jsontext.Value{}}); err != nil {
		return err
	}
	if err := p.openInSDK(h); err != nil {
		return err
	}
	p.handles[name] = h
	return nil
}

// openInSDK is needed because a plugin's process remembers options, and the gateway does not.
func (p *replay) openInSDK(h opened) (err error) {
	if p.clients[h.owner] == nil {
		p.clients[h.owner], err = sdk.New("never-dialled.invalid", "")
		p.check(err)
	}
	if client := p.clients[h.owner]; h.kind == api.KindKeyed {
		_, err = sdk.OpenKeyed[any](client, decode[api.KeyedOptions](p.t, string(h.options)))
	} else if h.kind == api.KindBlob {
		_, err = sdk.OpenBlobs[any](client, decode[api.BlobOptions](p.t, string(h.options)))
	}
	return err
}

func (p *replay) invoke(h opened, s step) (any, error) {
	if s.Arguments == nil {
		s.Arguments = map[string]jsontext.Value{}
	}
	s.Arguments["store"] = h.options
	body, err := json.Marshal(s.Arguments)
	p.check(err)
	p.owner = h.owner
	answer, err := p.call(h.kind, s.Op, "{"+p.saved[s.Using]+string(body[1:]), strings.NewReader(s.Text))
	if err != nil || answer.Value == nil {
		return absentValue, err
	}
	if s.As != "" {
		got := decode[struct {
			Comparison string          `json:"comparison"`
			Current    api.Observation `json:"current"`
			ID         string          `json:"id"`
			Claim      api.EventClaim  `json:"claim"`
		}](p.t, string(answer.Value))
		p.saved[s.As] = fmt.Sprintf(`"comparison":%q,"id":%q,"token":%q,`, got.Comparison+got.Current.Comparison, got.ID, got.Claim.Token)
	}
	value := decode[any](p.t, string(answer.Value))
	if answer.Blob != nil {
		blob := p.Read(p.t.Context(), *answer.Blob)
		defer blob.Close()
		text, err := io.ReadAll(blob)
		p.check(err)
		value.(map[string]any)["bytes"] = string(text)
	}
	return value, nil
}

func (r *rig) corrupt(namespace, key string) {
	r.update(func(tx *store.Tx) {
		s := scope{tx, r.owner, r.now}.space(api.KeyedOptions{Namespace: namespace})
		e := s.stored(key)
		e.value[0] = '}'
		tx.Save(s.prefix(tableEntries).Text(key), e)
	})
}

var absentValue = new(int)

// outcome puts a result in the form of a step's want.
func outcome(value any, err error) any {
	if problem, ok := errors.AsType[*api.Error](err); ok && problem.Operation == "" {
		return map[string]any{"ok": false}
	} else if ok {
		return map[string]any{"ok": false, "code": string(problem.Code), "operation": problem.Operation}
	} else if err != nil {
		return err.Error()
	} else if value == absentValue {
		return map[string]any{"ok": true}
	}
	return map[string]any{"ok": true, "value": abridge(value)}
}

// abridge does to an answer what the recording did.
func abridge(value any) any {
	switch v := value.(type) {
	case string:
		if len(v) > 1024 {
			return map[string]any{"$bytes": float64(len(v))}
		}
	case []any:
		if len(v) > 100 {
			return map[string]any{"$items": float64(len(v))}
		}
		for i := range v {
			v[i] = abridge(v[i])
		}
	case map[string]any:
		for name, member := range v {
			if at, ok := member.(float64); ok && strings.HasSuffix(name, "At") {
				v[name] = at - epoch
			} else if name == "comparison" || name == "token" || v["code"] != nil && name != "code" && name != "operation" {
				delete(v, name)
			} else {
				v[name] = abridge(member)
			}
		}
	}
	return value
}

var shorthand = regexp.MustCompile(`\{"\$(repeat|nest|keys|moves)":(?:"([^"]*)","n":)?(\d+)\}`)

// expand works on the text, so that escapes and the order of members reach the wire as recorded.
func expand(line string) string {
	return shorthand.ReplaceAllStringFunc(line, func(match string) string {
		parts := shorthand.FindStringSubmatch(match)
		n, _ := strconv.Atoi(parts[3])
		switch parts[1] {
		case "repeat":
			return `"` + strings.Repeat(parts[2], n) + `"`
		case "nest":
			return strings.Repeat("[", n) + "0" + strings.Repeat("]", n)
		}
		format := map[string]string{"keys": `"k%d"`, "moves": `{"sourceKey":"k%d","targetKey":"k%[1]d"}`}[parts[1]]
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return "[" + strings.Join(items, ",") + "]"
	})
}
