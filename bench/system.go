package main

import (
	"context"
	"strconv"
)

// consumers is how many handlers get each session, so how many claims it makes.
const consumers = 4

func consumerName(consumer int) string { return "consumer-" + strconv.Itoa(consumer) }

const (
	postludeName  = "postlude"
	jetStreamName = "jetstream"
	bareSuffix    = "-no-transcript"
)

// system is a queue under test.
type system struct {
	name string
	// bare says that no transcript is stored or read.
	bare bool
	// upkeepSessions is the least that a full run must end to meet the system's background work.
	upkeepSessions int
	// prepare finds or builds the programs that start needs. It may be called twice.
	prepare func(*tools, context.Context) error
	// start brings up a server with nothing in it.
	start func(context.Context, *rig) (queue, error)
}

var systems = withBare(
	system{name: postludeName, prepare: (*tools).buildGateway, start: startPostlude, upkeepSessions: snapshotSessions},
	system{name: "river", prepare: (*tools).findPostgres, start: startRiver},
	system{name: "asynq", prepare: (*tools).findRedis, start: startAsynq},
	system{name: "bullmq", prepare: (*tools).buildBullMQ, start: startBullMQ},
	system{name: jetStreamName, prepare: (*tools).findSelf, start: startJetStream},
)

// withBare lists the peers a second time, without transcripts.
func withBare(postlude system, peers ...system) []system {
	all := append([]system{postlude}, peers...)
	for _, peer := range peers {
		peer.bare = true
		all = append(all, peer)
	}
	return all
}

func (s system) String() string {
	if s.bare {
		return s.name + bareSuffix
	}
	return s.name
}

// tools are the paths of the programs that the systems run.
type tools struct {
	scratch                                 string
	gateway, postgresDir, redis, node, self string
}

// queue is a running system with its clients.
type queue interface {
	// produce ends the tally's sessions at the scenario's pace, and returns when the server has confirmed them all.
	produce(context.Context, *tally) error
	// work starts the handlers, which report to the tally. stop returns when they have ended.
	work(context.Context, *tally) (stop func(), err error)
	// acked counts the claims whose completion the server has recorded, ever.
	acked(context.Context) (int, error)
}

// deliver is the body of a peer's job: it reads the transcript, if there is one, and handles the claim.
func (r *rig) deliver(t *tally, consumer, session int, read func() (string, error)) error {
	if r.bare {
		t.handled(now(), consumer, session)
		return nil
	}
	text, err := read()
	if err != nil {
		r.fail(err)
		return err
	}
	t.handle(consumer, session, text)
	return nil
}
