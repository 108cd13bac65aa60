package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
)

func TestShowAnswersWhyAndPurgeListsReaders(t *testing.T) {
	u, gateway := newOperator(t)
	plugin := gateway.Install(notesManifest)
	gateway.Install(`{id: "slow", sessionConsumers: [{effectKind: "work"}]}`)
	gateway.Install(`{id: "chats", sessionConsumers: [{effectKind: "work", consumeLanes: ["telegram:dm:*"]}]}`)
	kill(t, gateway, plugin, chat("a/b c", "hi"), "out of credit")

	u.ok("session", "show", "a/b c").prints("notes:work: dead", "| out of credit",
		"slow:work: pending", "waiting for a worker", "chats:work: no claim", "consumeLanes")
	u.fails("session", "purge", "a/b c").remarks("for good", "--force")
	u.stdin = "\ufeffa/b c\r\n\r\nnever\r\n"
	u.ok("session", "pinned", "-").prints("STATE SESSION pinned a/b c unknown never")

	u.ok("session", "purge", "a/b c", "--force").prints("released 2 open claims", "may have a copy: notes:work")
	u.ok("session", "pinned", "a/b c").prints("free a/b c")
	equal(t, "the export of a purged session", u.fails("session", "export", "a/b c").stdout.String(), "")
}

func TestImportReadsBackAnExport(t *testing.T) {
	u, gateway := newOperator(t)
	rich := chat("rich", "héllo \x1b[1m\u009b", strings.Repeat("long 日本語 ", 50_000))
	rich.AgentID, rich.SessionKey, rich.Scopes = "main", "agent:main:telegram:direct:42", []string{"private"}
	rich.Kind, rich.ParentID, rich.Outcome, rich.EndedAt = api.SessionSubagent, "plain", api.OutcomeAborted, 1_700_000_000_000
	rich.Entries = append(rich.Entries, api.Entry{Role: api.RoleAssistant, Kind: api.KindToolCall, Tool: "ls", Extra: jsontext.Value(`{"cost":1}`)})
	end(t, gateway, rich, chat("plain", "hi"))

	exported := u.ok("session", "export", "rich", "plain").stdout.String()
	file := write(t, filepath.Join(t.TempDir(), "all.jsonl"), exported)
	u.ok("import", file).prints("0 new, 0 revised, 2 already known")

	var first api.Session
	check(t, json.Unmarshal([]byte(strings.Split(exported, "\n")[0]), &first))
	equal(t, "text", first.Entries[0].Text, rich.Entries[0].Text)
	rich.LaneID = new("telegram:direct:42")
	if diff := cmp.Diff(rich.SessionHeader, first.SessionHeader); diff != "" {
		t.Error(diff)
	}

	u.env["POSTLUDE_DATA"] = gatewaytest.Start(t).Dir
	u.ok("import", file).prints("2 new")
	equal(t, "both gateways export the same", u.ok("session", "export", "rich", "plain").stdout.String() == exported, true)
}

func TestImportReportsWhatItLeftOut(t *testing.T) {
	u, gateway := newOperator(t)
	gateway.Install(notesManifest)
	dir := folderOf(t, chat("a", "hi"))
	notes := write(t, filepath.Join(dir, "notes.txt"), "shopping list")

	u.fails("import", dir, filepath.Join(dir, "missing")).remarks("missing does not exist")
	u.ok("import", dir, "--store-only").prints("Skipped "+notes+": not a transcript", "1 new")
	equal(t, "claims", len(ask[api.SessionInfo](u, "session", "show", "a").Claims), 0)
	u.fails("import", notes, folderOf(t, chat("b", "hi")), "--lane", "team").prints("Refused "+notes, "1 new")
	equal(t, "lane", ask[api.SessionInfo](u, "session", "show", "b").LaneID, "team")
}

func TestInspect(t *testing.T) {
	u := newUser(t)
	session := chat("a", "hi")
	session.Entries = append(session.Entries, api.Entry{Role: api.RoleTool, Text: "42"})
	dir := folderOf(t, session)
	file, said := filepath.Join(dir, "0.json"), `{"seq":1,"role":"user","text":"hi"}`+"\n"
	equal(t, "the conversation", u.ok("inspect", file, "--view", "conversation").stdout.String(), said)
	equal(t, "the full view", u.ok("inspect", file).stdout.String(), said+`{"seq":2,"role":"tool","text":"42"}`+"\n")
	u.fails("inspect", dir).remarks(dir + ": not a regular file")
}

func TestNothingSteersTheTerminal(t *testing.T) {
	u, gateway := newOperator(t)
	const wild = "x\x1b]0;title\a\u009b2J\u202e\r\x7f\ty"
	claim := kill(t, gateway, gateway.Install(notesManifest), chat(wild+"\nforged", wild), wild)
	id := claim.SessionID
	gateway.Token(api.TokenRequest{Role: api.TokenHost, Name: wild})
	dir := folderOf(t, chat(id, wild))
	write(t, filepath.Join(dir, wild), "not a transcript")

	for _, args := range [][]string{
		{"session", "list"}, {"session", "show", id}, {"session", "cat", id}, {"session", "export", id}, {"session", "pinned", id},
		{"session", "purge", id}, {"dlq", "list"}, {"dlq", "groups"}, {"dlq", "show", claim.WorkID}, {"diagnostics"}, {"token", "list"},
		{"import", dir}, {"inspect", filepath.Join(dir, "0.json")}, {"inspect", wild}, {wild},
	} {
		for _, format := range []string{"--json=false", "--json"} {
			command := u.start(append(args, format)...)
			<-command.done
			shown := command.stdout.String() + command.stderr.String()
			if strings.ContainsAny(shown, "\x1b\a\u009b\u202e\r\x7f") || strings.Contains(shown, "\nforged") || !strings.Contains(shown, `x\u001b]0;title`) {
				t.Errorf("gateway %q printed %q", command.args, shown)
			}
		}
	}
	equal(t, "the id in JSON", ask[api.SessionInfo](u, "session", "show", id).SessionID, id)
}
