package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/sdk"
)

const (
	// snapshotSessions write more than the 256 MiB of journal after which the gateway takes a snapshot.
	snapshotSessions = 100_000
	postludeSlots    = 1000
	entryBytes       = transcriptBytes / 4
)

func (t *tools) buildGateway(ctx context.Context) error {
	if t.gateway != "" {
		return nil
	}
	log.Print("building the gateway")
	t.gateway = filepath.Join(t.scratch, "gateway")
	return finish(ctx, command("go", "build", "-C", "..", "-buildvcs=false", "-o", t.gateway, "./cmd/gateway"))
}

type postludeQueue struct {
	*rig
	host      *sdk.Client
	plugins   [consumers]*sdk.Client
	processed atomic.Int64
}

func startPostlude(ctx context.Context, r *rig) (queue, error) {
	var url, adminToken string
	data := filepath.Join(r.dir, "data")
	gateway := command(r.gateway, "serve", "--data", data, "--listen", loopback+":0")
	gateway.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "POSTLUDE_") })
	err := r.serve(ctx, gateway, syscall.SIGKILL, func() error {
		var running bool
		if url, adminToken, running = config.FindGateway(data); !running {
			return errors.New("it has not announced itself")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	admin, err := sdk.New(url, adminToken)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	connect := func(request api.TokenRequest) (*sdk.Client, error) {
		token, err := admin.CreateToken(ctx, request)
		if err != nil {
			return nil, err
		}
		client, err := sdk.New(url, token.Token)
		if err == nil {
			r.onClose(client.Close)
		}
		return client, err
	}

	q := &postludeQueue{rig: r}
	for consumer := range consumers {
		id := consumerName(consumer)
		manifest := fmt.Appendf(nil, `{id: %q, sessionConsumers: [{effectKind: "work"}]}`, id)
		if _, err := admin.InstallPlugin(ctx, id, manifest, api.InstallOptions{}); err != nil {
			return nil, err
		}
		if q.plugins[consumer], err = connect(api.TokenRequest{Role: api.TokenPlugin, Plugin: id}); err != nil {
			return nil, err
		}
	}
	q.host, err = connect(api.TokenRequest{Role: api.TokenHost})
	return q, err
}

func (q *postludeQueue) produce(ctx context.Context, t *tally) error {
	return q.scenario.drive(ctx, t, q.end)
}

func (q *postludeQueue) end(ctx context.Context, numbers []int) error {
	sessions := make([]api.Session, len(numbers))
	for i, number := range numbers {
		sessions[i].SessionID = strconv.Itoa(number)
		sessions[i].Entries = make([]api.Entry, transcriptBytes/entryBytes)
		for turn := range sessions[i].Entries {
			sessions[i].Entries[turn] = api.Entry{Role: api.RoleUser, Text: transcript(number)[turn*entryBytes:][:entryBytes]}
		}
	}
	if len(sessions) == 1 {
		_, err := q.host.EndSession(ctx, sessions[0])
		return err
	}
	results, err := q.host.EndSessions(ctx, sessions)
	for _, result := range results {
		if result.Error != nil {
			return result.Error
		}
	}
	return err
}

func (q *postludeQueue) work(ctx context.Context, t *tally) (func(), error) {
	ctx, stop := context.WithCancel(ctx)
	options := sdk.WorkOptions{Concurrency: postludeSlots, OnDone: func(report sdk.Report) {
		if report.State == api.StateProcessed {
			q.processed.Add(1)
		} else {
			q.fail(errors.Join(fmt.Errorf("a claim ended as %q", report.State), report.Err))
		}
	}}
	var workers sync.WaitGroup
	for consumer, plugin := range q.plugins {
		workers.Go(func() {
			err := plugin.Work(ctx, options, func(ctx context.Context, job *sdk.Job) error {
				texts := make([]string, 0, transcriptBytes/entryBytes)
				for entry, err := range job.ReadTranscript(ctx) {
					if err != nil {
						return err
					}
					texts = append(texts, entry.Text)
				}
				session, err := strconv.Atoi(job.SessionID)
				if err == nil {
					t.handle(consumer, session, texts...)
				}
				return err
			})
			if err != nil {
				q.fail(err)
			}
		})
	}
	return func() { stop(); workers.Wait() }, nil
}

// acked counts the gateway's answers to acks.
func (q *postludeQueue) acked(context.Context) (int, error) { return int(q.processed.Load()), nil }
