package cli

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

type doctorCmd struct{}

func (doctorCmd) Help() string {
	return "It looks at workers, lane filters, dead claims, backstops, sources, disks and nodes, and changes nothing. " +
		"A problem makes the exit code 1, and a note does not.\n\n" +
		examples("gateway doctor", "gateway doctor --json | jq -r '.findings[].check'")
}

func (doctorCmd) Run(ctx context.Context, op *operator) error {
	findings, err := op.gateway.Findings(ctx)
	if err != nil {
		return err
	}
	problems := 0
	for _, f := range findings {
		if f.Severity == api.SeverityProblem {
			problems++
		}
	}
	err = op.answer(api.Findings{Findings: findings}, func() {
		for _, f := range findings {
			op.say("%s (%s): %s", choose(f.Severity == api.SeverityProblem, "Problem", "Note"), f.Check, f.Subject)
			op.say("  %s", f.Detail)
			op.say("  %s", f.Advice)
			if len(f.Command) > 0 {
				op.say("  Next: %s", op.command(f.Command[0], f.Command[1:]...))
			}
			op.say("")
		}
		op.say("Found %s.", choose(problems == 0, "no problems", count(problems, "problem")))
	})
	if err == nil && problems > 0 {
		return errReported
	}
	return err
}
