//go:build linux

package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

const (
	featureCallers = 64
	valueBytes     = 200
	blobBytes      = 1 << 20
	// Blobs, and calls that each start a program, are made this many times fewer.
	callsPerBlob, callsPerStart = 50, 100
)

var (
	keyedStore = api.KeyedOptions{Namespace: "notes", Retention: api.Retained}
	blobStore  = api.BlobOptions{Namespace: "files", MaxEntries: 1000, MaxBytesPerEntry: blobBytes, MaxBytesPerNamespace: api.MaxPluginBlobBytes}
)

func numbered(n int64) string { return strconv.FormatInt(n, 10) }

// BenchmarkFeatures times a host's and a plugin's calls through each interface.
// `npm run bench` in sdk/typescript prints the same rows for that SDK.
func BenchmarkFeatures(b *testing.B) {
	for _, through := range []struct {
		name string
		time func(m *meter, p *plugin, count int)
	}{{"http", featuresOverHTTP}, {"go", featuresInGo}, {"programs", featuresByPrograms}} {
		for _, size := range []struct{ nodes, calls int }{{1, 1000}, {1, 10_000}, {3, 1000}} {
			b.Run(fmt.Sprintf("%s/nodes=%d/calls=%d", through.name, size.nodes, size.calls), func(b *testing.B) {
				m := startMeter(b, size.nodes)
				through.time(m, m.install("plugin"), size.calls)
			})
		}
	}
}

func featuresOverHTTP(m *meter, p *plugin, count int) {
	type object = map[string]any
	state := func(method string, body, answer any) error {
		return m.send(p.token, "POST /v1/state/"+method, body, answer)
	}
	m.repeat("end a session", featureCallers, count, func(n int64) error {
		return m.send(m.adminToken, "POST /v1/sessions", benchSession(n), nil)
	})
	m.repeat(claimRow, featureCallers, count, func(int64) error { return m.workOverHTTP(p, api.ClaimRequest{}) })
	m.repeat("keyed register", featureCallers, count, func(n int64) error {
		return state("keyed/register", object{"store": keyedStore, "key": numbered(n), "value": someProse(valueBytes)}, nil)
	})
	m.repeat("keyed lookup", featureCallers, count, func(n int64) error {
		return state("keyed/lookup", object{"store": keyedStore, "key": numbered(n)}, nil)
	})
	m.repeat("blob register, 1 MiB", 4, count/callsPerBlob, func(n int64) error {
		call, err := json.Marshal(object{"store": blobStore, "key": numbered(n), "metadata": n})
		if err != nil {
			return err
		}
		return state("blob/register", append(append(call, '\n'), someProse(blobBytes)...), nil)
	})
	m.repeat("blob lookup, 1 MiB", 4, count/callsPerBlob, func(n int64) error {
		return state("blob/lookup", object{"store": blobStore, "key": numbered(n)}, nil)
	})
	m.repeat("queue enqueue", featureCallers, count, func(n int64) error {
		return state("queue/enqueue", object{"id": numbered(n), "payload": someProse(valueBytes)}, nil)
	})
	m.repeat("queue take and complete", featureCallers, count, func(int64) error {
		var taken struct {
			Event api.QueueEvent[string] `json:"value"`
		}
		if err := state("queue/claimNext", object{}, &taken); err != nil {
			return err
		}
		return state("queue/complete", taken.Event.Ref(), nil)
	})
}

func featuresInGo(m *meter, p *plugin, count int) {
	ctx := m.b.Context()
	m.time("end a session", count, func() { m.endEach(m.admin, featureCallers, 0, count) })
	m.timeGoWorker("", p, featureCallers, count)

	notes := openNotes(p)
	m.repeat("keyed register", featureCallers, count, func(n int64) error { return notes.Register(ctx, numbered(n), someProse(valueBytes)) })
	m.repeat("keyed lookup", featureCallers, count, func(n int64) error {
		_, _, err := notes.Lookup(ctx, numbered(n))
		return err
	})

	files, err := sdk.OpenBlobs[int64](p.Client, blobStore)
	check(m.b, err)
	m.repeat("blob register, 1 MiB", 4, count/callsPerBlob, func(n int64) error {
		return files.Register(ctx, numbered(n), bytes.NewReader([]byte(someProse(blobBytes))), n)
	})
	m.repeat("blob lookup, 1 MiB", 4, count/callsPerBlob, func(n int64) error {
		blob, err := files.Lookup(ctx, numbered(n))
		if err != nil {
			return err
		}
		defer blob.Close()
		_, err = io.Copy(io.Discard, blob)
		return err
	})

	queue := sdk.OpenQueue[string](p.Client, api.QueueOptions{})
	m.repeat("queue enqueue", featureCallers, count, func(n int64) error {
		_, err := queue.Enqueue(ctx, numbered(n), someProse(valueBytes), sdk.EnqueueOptions{})
		return err
	})
	m.time("queue take and complete", count, func() {
		options := sdk.DrainOptions[string]{Concurrency: featureCallers, UntilIdle: true}
		check(m.b, queue.Drain(ctx, options, func(context.Context, *sdk.Delivery[string]) error { return nil }))
	})
}

// featuresByPrograms uses `gateway import` and consumer-agent.
func featuresByPrograms(m *meter, p *plugin, count int) {
	var lines bytes.Buffer
	for n := range int64(count) {
		check(m.b, json.MarshalWrite(&lines, benchSession(n)))
		lines.WriteByte('\n')
	}
	file := tempFile(m.b, lines.Bytes())
	m.time("end a session", count, func() { m.command("import", file).succeed() })
	m.timeAgent("", p, 8, count)

	notes := openNotes(p)
	spread(m.b, benchSlots, count, func(n int64) error { return notes.Register(m.b.Context(), numbered(n), someProse(valueBytes)) })
	read := func(args ...string) {
		start(m.b, p.env(), append([]string{agentBinary, "state"}, args...)...).succeed()
	}
	m.time("keyed lookup", count/callsPerStart, func() {
		for n := range int64(count / callsPerStart) {
			read("get", keyedStore.Namespace, numbered(n))
		}
	})
	m.time("keyed list, each entry", count, func() { read("list", keyedStore.Namespace) })
}

func openNotes(p *plugin) *sdk.Keyed[string] {
	notes, err := sdk.OpenKeyed[string](p.Client, keyedStore)
	check(p.t, err)
	return notes
}
