package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/postlude-dev/postlude/internal/secrets"
	"github.com/postlude-dev/postlude/internal/transcript"
)

type inspectCmd struct {
	File string `arg:"" help:"A transcript file."`
	viewFlag
	KeepSecrets bool `help:"Do not mask credentials."`
}

func (inspectCmd) Help() string {
	return "These are the entries that import would send, and a plugin would read.\n\n" +
		examples("gateway inspect session.jsonl --view conversation | jq -r .text")
}

func (cmd *inspectCmd) Run(ctx context.Context, c *console) error {
	err := cmd.print(ctx, c)
	if _, named := errors.AsType[*fs.PathError](err); err == nil || named {
		return err
	}
	return fmt.Errorf("%s: %w", cmd.File, err)
}

func (cmd *inspectCmd) print(ctx context.Context, c *console) error {
	if transcript.NamedLikeStore(cmd.File) {
		return errors.New("a store holds many sessions: import it, and read one with `gateway session`")
	}
	file, err := transcript.Open(cmd.File)
	if err != nil {
		return err
	}
	defer file.Close()
	masked := secrets.Counts{}
	for entry, err := range file.Entries(cmd.View) {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if !cmd.KeepSecrets {
			masked.MaskEntry(&entry)
		}
		if err := c.printJSON(entry); err != nil {
			return err
		}
	}
	if file.Damaged+file.Unknown > 0 {
		c.remark("Left out: %s", unread(file.Damaged, file.Unknown))
	}
	return nil
}
