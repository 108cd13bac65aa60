package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/agent"
	"github.com/postlude-dev/postlude/internal/secrets"
	"github.com/postlude-dev/postlude/internal/transcript"
)

type tryCmd struct {
	Timeout     time.Duration `default:"${timeout}" help:"How long the command may run."`
	View        api.View      `default:"conversation" enum:"conversation,full" help:"The transcript that the command gets: conversation or full."`
	EffectKind  string        `placeholder:"KIND" help:"The claim's effect kind. Default: try."`
	SubCursor   string        `placeholder:"NAME" help:"The claim's sub-cursor."`
	Dir         string        `placeholder:"DIR" help:"Where the command runs. Default: here."`
	StateDir    string        `placeholder:"DIR" help:"The plugin's private folder. Default: an empty one, removed afterwards."`
	KeepSecrets bool          `help:"Do not mask credentials."`

	File    string   `arg:"" help:"A transcript file, in any format that import reads."`
	Command []string `arg:"" name:"cmd" help:"The program and its arguments, after --. No shell is used."`
}

func (tryCmd) Help() string {
	return `The command runs once for each session in the file, until one is not processed. State writes are printed, not made, and state cannot be read.

Example:

  consumer-agent try session.jsonl -- python3 learn.py`
}

func (c *tryCmd) Run(ctx context.Context, p process) error {
	if transcript.NamedLikeStore(c.File) {
		return errors.New("a store holds many sessions: import it, and get one with `gateway session export`")
	}
	file, err := transcript.Open(c.File)
	if _, named := errors.AsType[*fs.PathError](err); named {
		return err
	} else if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	defer file.Close()
	tried := false
	for session, err := range file.Sessions() {
		if err != nil {
			return fmt.Errorf("%s: %w", c.File, err)
		} else if err := c.try(ctx, session, p); err != nil {
			return err
		}
		tried = true
	}
	if !tried {
		return fmt.Errorf("%s holds no session", c.File)
	}
	return nil
}

func (c *tryCmd) try(ctx context.Context, session *transcript.Session, p process) error {
	writes, err := agent.Try(ctx, &session.Header, c.entries(session), agent.Options{
		Command: c.Command, Dir: c.Dir, StateDir: c.StateDir, View: c.View, Timeout: c.Timeout,
		EffectKind: c.EffectKind, SubCursor: c.SubCursor, Stdout: p.stdout, Stderr: p.stderr,
	})
	if err != nil {
		return fmt.Errorf("%q was not processed: %q", session.Header.SessionID, err.Error())
	}
	fmt.Fprintf(p.stderr, "consumer-agent: %q was processed\n", session.Header.SessionID)
	for _, write := range writes {
		text, err := json.Marshal(write, api.Lenient)
		if err != nil {
			return err
		}
		fmt.Fprintf(p.stderr, "consumer-agent: it would write %s\n", text)
	}
	return nil
}

// entries are masked as import would mask them.
func (c *tryCmd) entries(session *transcript.Session) iter.Seq2[api.Entry, error] {
	return func(yield func(api.Entry, error) bool) {
		masked := secrets.Counts{}
		for entry, err := range session.Entries() {
			if !c.KeepSecrets {
				masked.MaskEntry(&entry)
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}
