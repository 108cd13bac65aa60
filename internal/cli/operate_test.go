package cli

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
)

func TestPluginLifeCycle(t *testing.T) {
	u, gateway := newOperator(t)
	dir := pluginWith(t, "notes", "")
	u.ok("plugin", "install", dir, "--no-state").prints("Installed notes 1.2", "notes:work").remarks("consumer backfill")
	u.ok("plugin", "install", dir).prints("Upgraded notes")
	u.ok("plugin", "show", "notes").prints("State access denied", "gateway plugin allow-state notes", "Keyed stores 0 rows")
	u.ok("plugin", "allow-state", "notes")
	u.ok("plugin", "disable", "notes")
	u.ok("plugin", "list").prints("notes 1.2 no 1 allowed")
	u.ok("plugin", "deny-state", "notes")
	u.ok("plugin", "enable", "notes")
	u.ok("plugin", "list").prints("notes 1.2 yes 1 denied")

	end(t, gateway, chat("a", "hi"))
	smaller := write(t, filepath.Join(t.TempDir(), "m.json"), `{id: "notes"}`)
	u.fails("plugin", "install", smaller).remarks("notes:work", "--force")
	u.fails("plugin", "remove", "notes").remarks("1 pending", "--force")
	u.ok("plugin", "remove", "notes", "--force").prints("1 open claim")
	u.fails("plugin", "show", "notes").remarks("`gateway plugin list`")
}

func TestTokens(t *testing.T) {
	u, gateway := newOperator(t)
	gateway.Install(notesManifest)
	secret := strings.TrimSuffix(u.ok("token", "create", "--plugin", "notes", "--name", "laptop").stdout.String(), "\n")
	u.ok("diagnostics", "--token", secret)
	u.fails("status", "--token", secret).remarks("POSTLUDE_TOKEN")
	u.ok("token", "list").prints("plugin notes", "laptop")
	for _, token := range ask[api.TokenList](u, "token", "list").Tokens {
		if token.Name == "laptop" {
			u.ok("token", "revoke", token.ID)
		}
	}
	u.fails("diagnostics", "--token", secret)
}

func TestGuardsShowInStatus(t *testing.T) {
	u, gateway := newOperator(t)
	plugin := gateway.Install(notesManifest)
	end(t, gateway, chat("a", "hi"))
	claims, err := plugin.Claim(t.Context(), api.ClaimRequest{WaitMs: 60_000})
	check(t, err)
	_, err = plugin.Ack(t.Context(), claims[0].ClaimID, api.Ack{Kind: api.AckDeferred, RetryAfterMs: 5_400_000, Cooldown: true})
	check(t, err)

	u.ok("consumer", "pause", "notes:work")
	u.ok("status").prints("Sessions 1", "notes:work 1 0 0 0", "paused, cooldown ends in 1h")
	u.ok("consumer", "resume", "notes:work").prints("active")

	u.ok("consumer", "set", "notes:work", "--max-concurrent", "2", "--max-per-period", "9", "--period", "1d", "--lease", "90s", "--max-attempts", "3")
	want := api.Limits{MaxConcurrent: 2, MaxPerPeriod: 9, PeriodMs: 86_400_000, LeaseMs: 90_000, MaxAttempts: 3}
	equal(t, "limits", ask[api.ConsumerStatus](u, "consumer", "show", "notes:work").Limits, want)
	u.ok("consumer", "set", "notes:work", "--lease", "0")
	u.ok("consumer", "show", "notes:work").prints("Lease 30s", "Most per period 9 in 1d")
	equal(t, "consumers", len(ask[api.Status](u, "consumer", "list").Consumers), 1)
}

func TestBackfillAndReplay(t *testing.T) {
	u, gateway := newOperator(t)
	old := chat("old, with a comma", "hi")
	old.EndedAt = time.Now().Add(-10 * day).UnixMilli()
	end(t, gateway, old, chat("recent", "hi"))
	plugin := gateway.Install(notesManifest)
	kill(t, gateway, plugin, chat("had", "hi"), "no")

	dryRun := func(args ...string) *started {
		return u.ok(append([]string{"consumer"}, append(args, "notes:work", "--dry-run")...)...)
	}
	dryRun("backfill").prints("Would queue 2 sessions")
	dryRun("replay").prints("Would queue 3 sessions")
	dryRun("replay", "--since", "7d").prints("Would queue 2 sessions")
	dryRun("replay", "--until", "1w").prints("Would queue 1 session ")
	dryRun("replay", "--lane", "(main)", "--session", old.SessionID).prints("Would queue 1 session ")
	dryRun("replay", "--lane", "telegram:dm:*").prints("Would queue 0 sessions")
	u.ok("consumer", "backfills").remarks("There are no backfills")

	backfill := ask[api.Backfill](u, "consumer", "backfill", "notes:work")
	u.ok("consumer", "backfills").prints(backfill.ID+" notes:work backfill", "queued 2")
	u.ok("consumer", "cancel", backfill.ID).prints("released 2 of its 2 claims")
}

func TestDeadLetters(t *testing.T) {
	u, gateway := newOperator(t)
	plugin := gateway.Install(notesManifest)
	first := kill(t, gateway, plugin, chat("a", "hi"), "Traceback\nrequest 10001 timed out")
	kill(t, gateway, plugin, chat("b", "hi"), "request 10002 timed out")
	kill(t, gateway, plugin, chat("c", "hi"), "too long")

	u.ok("dlq", "list", "--limit", "1").prints(first.WorkID, "request 10001 timed out").remarks("There are more")
	u.ok("dlq", "groups").prints("2 notes:work").remarks("gateway dlq redrive --error='request # timed out' notes:work")
	u.ok("dlq", "show", first.WorkID).prints("| Traceback | request 10001 timed out")
	u.fails("dlq", "show", "nothing").remarks("`gateway dlq list`")

	u.fails("dlq", "discard", "notes:work", "--session", "c").remarks("1 dead claim ", "--force")
	u.ok("dlq", "redrive", "notes:work", "--error", "request # timed out").prints("Redrove 2 dead claims")
	u.ok("dlq", "discard", "notes:work", "--force").prints("Discarded 1 dead claim ")
	equal(t, "an empty list", strings.Join(strings.Fields(u.ok("dlq", "list", "--json").stdout.String()), ""), `{"claims":[],"more":false}`)
}

func TestTheSuggestedRedriveRunsAsTyped(t *testing.T) {
	u, gateway := newOperator(t)
	kill(t, gateway, gateway.Install(notesManifest), chat("a", "hi"), "--FAIL")
	suggested := strings.Split(u.ok("dlq", "groups").stderr.String(), "`")[1]
	u.ok(strings.Fields(suggested)[1:]...).prints("Redrove 1 dead claim")
}

func TestDiagnostics(t *testing.T) {
	u, gateway := newOperator(t)
	plugin := gateway.Install(notesManifest)
	kill(t, gateway, plugin, chat("before", "hi"), "one")
	u.ok("diagnostics").prints("dlq_terminal notes:work before one")

	following := u.start("diagnostics", "--follow", "--json", "--after", ask[api.Diagnostics](u, "diagnostics").Next)
	kill(t, gateway, plugin, chat("after", "hi"), "two")
	eventually(t, "the event is printed", func() bool { return following.stdout.String() != "" })
	following.interrupt()
	following.exits(0).prints(`"sessionId":"after"`)
	equal(t, "lines", strings.Count(following.stdout.String(), "\n"), 1)
}

func TestConfig(t *testing.T) {
	u, gateway := newOperator(t)
	gateway.Install(`{id: "my.notes", configSchema: {type: "object"}}`)
	get := func(key string) string { return strings.TrimSpace(u.ok("config", "get", key).stdout.String()) }

	u.ok("config", "set", "retention.pruneAfterMs", "1w").prints("retention.pruneAfterMs 604800000 (7d)")
	u.ok("config", "set", "plugins.my.notes.config.model", "small")
	u.ok("config", "set", "plugins.my.notes.config.seed", "12345678901234567890")
	u.ok("config", "set", "plugins.my.notes.config.waitMs", "30s")
	u.ok("config", "show").prints(`plugins.my.notes.config.model "small"`, "seed 12345678901234567890", `waitMs "30s"`)
	equal(t, "text", get("plugins.my.notes.config.model"), "small")

	u.stdin = "\ufeff{\"claims\": {\"leaseMs\": \"2m\",\r\n\"maxAttempts\": 3}}\r\n"
	u.ok("config", "patch", "-")
	equal(t, "the patched lease", get("claims.leaseMs"), "120000")
	u.ok("config", "unset", "claims.leaseMs")
	equal(t, "the default lease", get("claims.leaseMs"), "30000")
	equal(t, "attempts", get("claims.maxAttempts"), "3")

	u.fails("config", "set", "claims.leaseMs", "soon").remarks("claims.leaseMs", "is not a duration")
	u.fails("config", "set", "claims.lease", "5").remarks("leaseMs")
	u.fails("config", "unset", "claims.lease").remarks("no setting")
	u.fails("config", "patch", "settings.json").remarks("is not JSON", "< FILE")
}
