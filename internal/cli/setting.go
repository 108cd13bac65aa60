package cli

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// settingKey is a path of members into the runtime configuration.
type settingKey []string

// A plugin's id may hold dots, so it runs up to ".config".
var pluginKey = regexp.MustCompile(`^plugins\.(.+?)((?:\.config(?:\..*)?)?)$`)

func parseKey(text string) settingKey {
	if parts := pluginKey.FindStringSubmatch(text); parts != nil {
		return append(settingKey{"plugins", parts[1]}, strings.Split(parts[2], ".")[1:]...)
	}
	return strings.Split(text, ".")
}

func (k settingKey) String() string { return strings.Join(k, ".") }

func (k settingKey) child(name string) settingKey { return append(slices.Clip(k), name) }

// isDuration is false inside a plugin's settings, whose meaning only the plugin knows.
func (k settingKey) isDuration() bool {
	return len(k) == 2 && k[0] != "plugins" && strings.HasSuffix(k[1], "Ms")
}

// membersOf is nil for all but an object.
func membersOf(value jsontext.Value) (members map[string]jsontext.Value) {
	_ = json.Unmarshal(value, &members)
	return members
}

func (k settingKey) find(value jsontext.Value) (jsontext.Value, bool) {
	for _, name := range k {
		value = membersOf(value)[name]
	}
	return value, value != nil
}

// wrap makes the merge patch that puts value at the key.
func (k settingKey) wrap(value any) any {
	for _, name := range slices.Backward(k) {
		value = map[string]any{name: value}
	}
	return value
}

// rows lists the settings in the value at the key.
func (k settingKey) rows(value jsontext.Value) (rows []row) {
	members := membersOf(value)
	var length span
	switch {
	case k.isDuration() && json.Unmarshal(value, (*int64)(&length)) == nil:
		return []row{{k, fmt.Sprintf("%s (%s)", value, length)}}
	case len(members) == 0:
		return []row{{k, value}}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		rows = append(rows, k.child(name).rows(members[name])...)
	}
	return rows
}

// inMilliseconds turns the durations that are written as text, in the value at the key, into numbers.
func (k settingKey) inMilliseconds(value jsontext.Value) (_ jsontext.Value, err error) {
	var text string
	if k.isDuration() && value.Kind() == '"' && json.Unmarshal(value, &text) == nil {
		var length span
		if err := length.UnmarshalText([]byte(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", k, err)
		}
		return json.Marshal(int64(length))
	}
	if len(k) == 2 || value.Kind() != '{' {
		return value, nil
	}
	members := membersOf(value)
	for name, member := range members {
		if members[name], err = k.child(name).inMilliseconds(member); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}
