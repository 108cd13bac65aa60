//go:build linux

package integration

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// claimRow names the same work through every interface.
const claimRow = "claim, read and ack"

// workOverHTTP takes a claim through three requests.
func (m *meter) workOverHTTP(p *plugin, request api.ClaimRequest) error {
	request.WaitMs, request.LeaseMs = patience.Milliseconds(), patience.Milliseconds()
	var answer api.Claims
	if err := m.send(p.token, "POST /v1/claims", request, &answer); err != nil {
		return err
	} else if len(answer.Claims) == 0 {
		return fmt.Errorf("%s got no claim", p.consumerID)
	}
	if err := m.send(p.token, "GET "+answer.Claims[0].Transcript, nil, nil); err != nil {
		return err
	}
	return m.send(p.token, "POST /v1/claims/"+answer.Claims[0].ClaimID+"/ack", api.Ack{Kind: api.AckProcessed}, nil)
}

// workInGo runs a worker on each client, until count claims are acked.
func (m *meter) workInGo(clients []*sdk.Client, slots, count int, handler sdk.Handler) error {
	ctx, stop := context.WithCancel(m.b.Context())
	defer stop()
	var acked atomic.Int64
	options := sdk.WorkOptions{Concurrency: slots, OnDone: func(report sdk.Report) {
		if report.State != api.StateProcessed && report.State != api.StateDead {
			m.b.Errorf("a claim ended %s: %v", report.State, report.Err)
			stop()
		} else if acked.Add(1) == int64(count) {
			m.lastAck = time.Now()
			stop()
		}
	}}
	workers, ctx := errgroup.WithContext(ctx)
	for _, client := range clients {
		workers.Go(func() error { return client.Work(ctx, options, handler) })
	}
	return workers.Wait()
}

// live runs work while produce runs.
func (m *meter) live(work func() error, produce func()) {
	var working errgroup.Group
	working.Go(work)
	produce()
	check(m.b, working.Wait())
}

// endEach has producers that each await one session at a time.
func (m *meter) endEach(host *sdk.Client, producers, first, count int) {
	spread(m.b, producers, count, func(n int64) error {
		_, err := host.EndSession(m.b.Context(), benchSession(int64(first)+n))
		return err
	})
}

func readTranscript(ctx context.Context, job *sdk.Job) error {
	transcript, err := job.OpenTranscript(ctx)
	if err != nil {
		return err
	}
	defer transcript.Close()
	_, err = io.Copy(io.Discard, transcript)
	return err
}

func (m *meter) timeGoWorker(label string, p *plugin, slots, count int) {
	m.time(label+claimRow, count, func() { check(m.b, m.workInGo([]*sdk.Client{p.Client}, slots, count, readTranscript)) })
}

// timeAgent runs `true` on each of the plugin's count claims. The client's time includes it.
func (m *meter) timeAgent(label string, p *plugin, slots, count int) {
	m.time(label+claimRow, count, func() {
		m.agents = []*process{p.startAgent([]string{"true"}, "--concurrency", strconv.Itoa(slots))}
		for status := p.status(); status.Pending+status.Leased > 0; status = p.status() {
			if !m.agents[0].running() {
				m.b.Fatal("the agent has ended")
			}
			time.Sleep(25 * time.Millisecond)
		}
	})
	m.agents[0].terminate()
	m.agents = nil
	if dead := p.status().Dead; dead > 0 {
		m.b.Fatalf("%d claims are dead", dead)
	}
}
