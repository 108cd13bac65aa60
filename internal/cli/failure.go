package cli

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// errReported fails a command whose answer has already said why.
var errReported = errors.New("reported")

// advised is an error together with what to do about it.
type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

// advise adds advice to an error that has the code, and returns any other as it is.
func advise(err error, code api.Code, advice string) error {
	if api.CodeOf(err) != code {
		return err
	}
	return advised{err, advice}
}

// orList points from something that was not found to the command that lists its kind.
func (c *console) orList(err error, verb string) error {
	return advise(err, api.CodeNotFound, "See "+c.command(verb)+".")
}

// conclude prints a command's error and returns the exit code.
func (c *console) conclude(ctx context.Context, err error) int {
	code := exitFailed
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFailed
	case outputClosed(err):
		return exitBrokenPipe // the reader, such as head, has had enough
	case interrupted(ctx, err):
		c.remark("gateway: interrupted")
		code = exitInterrupted
	default:
		c.remark("gateway: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	if advice := c.adviceFor(err); advice != "" {
		c.remark("%s", advice)
	}
	return code
}

// outputClosed tells a closed stdout from a connection that broke, which has the same errno.
func outputClosed(err error) bool {
	_, connection := errors.AsType[*net.OpError](err)
	return errors.Is(err, syscall.EPIPE) && !connection
}

func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, ctx.Err())
}

func (c *console) adviceFor(err error) string {
	if failure, ok := errors.AsType[advised](err); ok {
		return failure.advice
	}
	if errors.Is(err, sdk.ErrUnreachable) {
		return "Check that `gateway serve` is running, and that --url or POSTLUDE_URL names it."
	}
	switch api.CodeOf(err) {
	case api.CodeUnauthenticated, api.CodeForbidden:
		return "Check --token and POSTLUDE_TOKEN. On the gateway's own machine, leave both out to act as its admin."
	case api.CodeNeedsForce:
		return "Nothing was changed. Add --force to go ahead."
	case api.CodePruned:
		return "Send its file again with " + c.command("import PATH") + "."
	case api.CodeOutcomeUnknown:
		return "It may have been done. Look with " + c.command("status") + " before trying again."
	default:
		return ""
	}
}
