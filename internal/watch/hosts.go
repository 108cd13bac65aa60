package watch

import (
	"cmp"
	"os"
	"path/filepath"
)

// Host is an agent host, and the usual place of its sessions.
type Host struct {
	Name, Path string
	Found      bool
}

// UsualPlaces looks where each known host keeps its sessions.
func UsualPlaces(getenv func(string) string) (hosts []Host) {
	for _, h := range []struct{ name, variable, home, sessions string }{
		{"Claude Code", "CLAUDE_CONFIG_DIR", ".claude", "projects"},
		{"Codex", "CODEX_HOME", ".codex", "sessions"},
		{"Codex's archive", "CODEX_HOME", ".codex", "archived_sessions"},
		{"OpenClaw", "OPENCLAW_STATE_DIR", ".openclaw", "agents"},
		{"pi", "PI_CODING_AGENT_DIR", ".pi/agent", "sessions"},
	} {
		path := filepath.Join(cmp.Or(getenv(h.variable), filepath.Join(getenv("HOME"), h.home)), h.sessions)
		_, err := os.Stat(path)
		hosts = append(hosts, Host{h.name, path, err == nil})
	}
	return hosts
}
