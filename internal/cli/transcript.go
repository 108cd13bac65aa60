package cli

import (
	"bytes"
	"context"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

type viewFlag struct {
	View api.View `enum:"full,conversation" default:"full" placeholder:"VIEW" help:"full (the default), or conversation for only what the person and the assistant said."`
}

type sessionCat struct {
	sessionArg
	viewFlag
	FromSeq uint32 `placeholder:"N" help:"Begin at this entry."`
}

func (sessionCat) Help() string {
	return "With --json, it prints one entry a line.\n\n" +
		examples("gateway session cat ID --view conversation | less", "gateway session cat ID --json | jq -r .text")
}

func (cmd *sessionCat) Run(ctx context.Context, op *operator) error {
	for entry, err := range op.gateway.SessionEntries(ctx, cmd.ID, api.TranscriptQuery{View: cmd.View, FromSeq: int(cmd.FromSeq)}) {
		if err != nil {
			return op.orList(err, "session list")
		}
		if !op.asJSON {
			op.showEntry(entry)
		} else if err := op.printJSON(entry); err != nil {
			return err
		}
	}
	return nil
}

func (c *console) showEntry(e api.Entry) {
	about := string(e.Role)
	for _, detail := range []string{string(e.Kind), e.Tool, choose(e.IsError, "(failed)", "")} {
		about = strings.TrimSpace(about + " " + detail)
	}
	c.say("#%d %s%s", e.Seq, about, choose(e.Timestamp != 0, ", "+clock(e.Timestamp), ""))
	c.quote("  ", e.Text)
	c.say("")
}

type sessionExport struct {
	IDs []string `arg:"" name:"session" help:"Session ids, or - to read them from stdin, one a line."`
}

func (sessionExport) Help() string {
	return "Each session is one line: the body of POST /v1/sessions.\n\n" + examples(
		"gateway session export ID > session.json",
		"gateway session list --json | jq -r '.sessions[].sessionId' | gateway session export - > all.jsonl")
}

func (cmd *sessionExport) Run(ctx context.Context, op *operator) error {
	ids, err := op.idsOrStdin(cmd.IDs)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := op.export(ctx, id); err != nil {
			return op.orList(err, "session list")
		}
	}
	return nil
}

// export streams an api.Session. If the transcript breaks off, the JSON is left
// open, so that a part cannot pass for the whole.
func (op *operator) export(ctx context.Context, id string) error {
	s, err := op.gateway.Session(ctx, id)
	if err != nil {
		return err
	}
	empty, err := json.Marshal(api.Session{SessionHeader: api.SessionHeader{
		SessionID: s.SessionID, AgentID: s.AgentID, SessionKey: s.SessionKey, LaneID: &s.LaneID, Outcome: s.Outcome,
		Scopes: s.Scopes, Kind: s.Kind, ParentID: s.ParentID, EndedAt: s.EndedAt,
	}})
	if err != nil {
		return err
	}
	const closing = "]}"
	out, unwritten, separator := inert{op.out}, bytes.TrimSuffix(empty, []byte(closing)), ""
	for entry, err := range op.gateway.SessionEntries(ctx, id, api.TranscriptQuery{}) {
		if err != nil {
			return err
		}
		if _, err := out.Write(append(unwritten, separator...)); err != nil {
			return err
		}
		if err := json.MarshalWrite(out, entry, api.Lenient); err != nil {
			return err
		}
		unwritten, separator = nil, ","
	}
	_, err = out.Write(append(unwritten, closing+"\n"...))
	return err
}
