package cli

import (
	"context"
	"strings"
)

type consoleCmd struct{}

func (consoleCmd) Help() string {
	return "The link signs one browser in. That login ends by itself, or when the admin token that made it is revoked. " +
		"Only the link goes to stdout.\n\n" +
		examples("gateway console", "gateway console --url https://postlude.example")
}

func (consoleCmd) Run(ctx context.Context, op *operator) error {
	link, err := op.gateway.ConsoleLink(ctx)
	if err != nil {
		return err
	}
	address, _, _ := strings.Cut(op.gateway.URL(), ",")
	answer := struct {
		URL       string `json:"url"`
		ExpiresAt int64  `json:"expiresAt"`
	}{address + link.Path, link.ExpiresAt}
	return op.answer(answer, func() {
		op.say("%s", answer.URL)
		op.remark("Open this in a browser. It works once, and expires %s.", relative(link.ExpiresAt))
	})
}
