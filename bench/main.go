// Bench measures Postlude beside other durable queues, all doing the same work.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Quick     bool          `help:"One short run of each, in under five minutes."`
	JSON      bool          `help:"Print one JSON object for each system and scenario."`
	Systems   []string      `help:"Of ${enum}." enum:"${systems}" default:"${systems}" placeholder:"NAME"`
	Scenarios []string      `help:"Of ${enum}." enum:"${scenarios}" default:"${scenarios}" placeholder:"NAME"`
	Runs      uint          `help:"Runs of each system in each scenario: 3, or 1 with --quick."`
	Duration  time.Duration `help:"About how long each run is timed: 15s, or 3s with --quick."`
	Gateway   string        `help:"A built gateway to use instead of building ../cmd/gateway." type:"existingfile" placeholder:"PATH"`
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == natsRole {
		log.Fatal(serveNATS(os.Args[2:]))
	}
	var o options
	kong.Parse(&o, kong.Name("bench"), kong.Vars{"systems": names(systems), "scenarios": names(scenarios)})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := o.run(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if stop(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (o options) run(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "postlude-bench-")
	if err != nil {
		return err
	}
	defer remove(scratch)
	systems, scenarios := chosen(systems, o.Systems), chosen(scenarios, o.Scenarios)
	tools := &tools{scratch: scratch, gateway: o.Gateway}
	for _, system := range systems {
		if err := system.prepare(tools, ctx); err != nil {
			return fmt.Errorf("%s: %w", system, err)
		}
	}

	var samples []sample
	runs := o.runs()
	for run := range runs {
		for _, scenario := range scenarios {
			for i := range systems {
				// Each pass starts further down the list, so that nobody always follows the same system.
				system := systems[(i+run*len(systems)/runs)%len(systems)]
				s, err := measure(ctx, tools, system, scenario, o.size(system))
				if err != nil {
					return fmt.Errorf("%s, %s: %w", system, scenario, err)
				}
				log.Printf("run %d of %d: %s", run+1, runs, s)
				samples = append(samples, s)
			}
		}
	}
	if o.JSON {
		return printJSON(os.Stdout, medians(samples))
	}
	return printTables(os.Stdout, medians(samples))
}

func (o options) runs() int {
	if o.Quick {
		return cmp.Or(int(o.Runs), 1)
	}
	return cmp.Or(int(o.Runs), 3)
}

func (o options) size(s system) size {
	if o.Quick {
		return size{duration: cmp.Or(o.Duration, 3*time.Second)}
	}
	return size{duration: cmp.Or(o.Duration, 15*time.Second), atLeast: s.upkeepSessions}
}

func names[T fmt.Stringer](all []T) string {
	var list []string
	for _, one := range all {
		list = append(list, one.String())
	}
	return strings.Join(list, ",")
}

func chosen[T fmt.Stringer](all []T, names []string) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !slices.Contains(names, one.String()) })
}
