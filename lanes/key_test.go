package lanes

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/api"
)

func TestMain(m *testing.M) {
	// Set before the flags are parsed, so -rapid.seed still picks another.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestKeys(t *testing.T) {
	for _, c := range []struct {
		key, lane, agent string
		kind             api.SessionKind
	}{
		{"", Main, "", ""},
		{"main", Main, "", ""},
		{"global", Main, "", ""},
		{"agent:a", Main, "a", ""},
		{"agent:a:main", Main, "a", ""},
		{"agent:a:home-office", Main, "a", ""},
		{"agent:a:main:thread:17.4", Main, "a", ""},
		{"hook:0b1c", Main, "", ""},
		{"cron:daily", Main, "", api.SessionCron},
		{"agent:a:cron:daily:run:9f", Main, "a", api.SessionCron},
		{"agent:a:subagent:9f:subagent:a0", Main, "a", api.SessionSubagent},
		{"agent:a:main:heartbeat", Main, "a", api.SessionHeartbeat},
		{"agent:cron:main", Main, "cron", ""},

		{"agent:a:telegram:direct:42", "telegram:direct:42", "a", ""},
		{" Agent:Ops:Telegram:DM:Bob\n", "telegram:direct:Bob", "ops", ""},
		{"telegram:dm:42", "telegram:direct:42", "", ""},
		{"agent::telegram:dm:42", "telegram:direct:42", "", ""},
		{"agent:a:direct:42", ":direct:42", "a", ""},
		{"agent:a:telegram:work:direct:42", "telegram:direct:42", "a", ""},
		{"agent:a:matrix:room:!Ab:example.org", "matrix:room:!Ab:example.org", "a", ""},
		{"agent:a:irc:dm:group:x", "irc:direct:group:x", "a", ""},
		{"agent:a:slack:channel:C1:thread:17.4", "slack:channel:C1", "a", ""},
		{"agent:a:telegram:group:-100:topic:7:thread:2", "telegram:group:-100", "a", ""},
		{"agent:a:irc:dm:thread:7", "irc:direct:thread:7", "a", ""},
		{"agent:a:irc:dm:heartbeat", "irc:direct:heartbeat", "a", ""},
		{"agent:a:irc:dm:cron:x", "irc:direct:cron:x", "a", ""},
		{"agent:a:irc:dm:bob:heartbeat", "irc:direct:bob", "a", api.SessionHeartbeat},

		// Unfamiliar shapes stay out of the main lane.
		{"agent:a:Telegram:Slash:Bob", "telegram:slash:Bob", "a", ""},
		{"agent:a:webchat:bob", "webchat:bob", "a", ""},
		{"agent:a:slack:thread:7", "slack:thread:7", "a", ""},
		{"agent:a:main:user:42", "main:user:42", "a", ""},
		{"agent:a:telegram:dm:", "telegram:direct:", "a", ""},
		{"agent:a:cron:x:dm:42", "cron:direct:42", "a", api.SessionCron},
		{"hook:mail:bob@example.org", "hook:mail:bob@example.org", "", ""},
		{"+15550100", "+15550100", "", ""},
		{"agent:a:bob@example.org", "bob@example.org", "a", ""},
		{"agent:a:unknown", Unknown, "a", ""},
	} {
		lane, agent, kind := FromKey(c.key), AgentOf(c.key), KindOf(c.key)
		if lane != c.lane || agent != c.agent || kind != c.kind {
			t.Errorf("%q: lane %q, agent %q, kind %q; want %q, %q, %q", c.key, lane, agent, kind, c.lane, c.agent, c.kind)
		}
	}
}

// idText joins the words that keys and filters give meaning to, among any others.
var idText = rapid.Map(
	rapid.SliceOfN(rapid.OneOf(
		rapid.SampledFrom([]string{"", "*", "dm", "DM", "direct", "group", "main", "cron", "hook", "İ", "i", "ſ", "S", "\xff"}),
		rapid.StringN(0, 4, -1),
	), 1, 5),
	func(parts []string) string { return strings.Join(parts, ":") },
)

func TestAnyPeerKeepsItsOwnLane(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		peer := strings.TrimSpace(idText.Draw(t, "peer"))
		account := rapid.SampledFrom([]string{"", "work:"}).Draw(t, "account")
		if got := FromKey("agent:a:Signal:" + account + "dm:" + peer); got != "signal:direct:"+peer {
			t.Fatalf("lane is %q", got)
		}
	})
}

func TestAKeyWithAChatIsNeverInTheMainLane(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lane := FromKey("agent:a:" + idText.Draw(t, "before") + ":direct:" + idText.Draw(t, "peer"))
		if lane == Main || lane != Canonical(lane) {
			t.Fatalf("lane is %q", lane)
		}
	})
}
