package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// input is stdin as UTF-8, with no byte order mark.
func (c *console) input() io.Reader {
	return transform.NewReader(c.Stdin, unicode.BOMOverride(transform.Nop))
}

// idsOrStdin returns ids, or the lines of stdin in place of a lone "-".
func (c *console) idsOrStdin(ids []string) ([]string, error) {
	if !slices.Equal(ids, []string{"-"}) {
		return ids, nil
	}
	ids = nil
	lines := bufio.NewScanner(c.input())
	for lines.Scan() {
		if strings.TrimSpace(lines.Text()) != "" {
			ids = append(ids, lines.Text())
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read one session id a line from stdin: %w", err)
	}
	return ids, nil
}

// confirm asks before something that cannot be undone. With no terminal, it refuses.
func (c *console) confirm(ctx context.Context, consequence string) error {
	if !isTerminal(c.Stdin) {
		return fmt.Errorf("this %s: add --force to go ahead", consequence)
	}
	fmt.Fprint(c.Stderr, oneLine("This "+consequence+". Go ahead? [y/N] "))
	reply, _ := unlessCancelled(ctx, func() (string, error) { return bufio.NewReader(c.Stdin).ReadString('\n') })
	if word := strings.ToLower(strings.TrimSpace(reply)); word != "y" && word != "yes" {
		return cmp.Or(ctx.Err(), errors.New("nothing was changed"))
	}
	return nil
}
