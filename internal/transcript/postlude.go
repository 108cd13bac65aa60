package transcript

import (
	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// addEntry reads one of our own entries. All but its number is kept.
func addEntry(b *builder, data []byte) error {
	var e api.Entry
	if err := json.Unmarshal(data, &e, api.Lenient); err != nil {
		return err
	}
	switch e.Role {
	case api.RoleUser, api.RoleAssistant, api.RoleTool, api.RoleSystem:
		b.entries = append(b.entries, e)
	default:
		b.stats.Unknown++
	}
	return nil
}
