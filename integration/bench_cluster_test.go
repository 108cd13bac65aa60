//go:build linux

package integration

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postlude-dev/postlude/sdk"
)

// BenchmarkThreeNodes is the online load on three nodes of one machine,
// beside a plain replicated JetStream work queue that also syncs each write.
// One iteration is one session.
func BenchmarkThreeNodes(b *testing.B) {
	b.Run("postlude", func(b *testing.B) {
		corpus()
		c := startCluster(b)
		c.awaitWhole()
		m, workers, claims := &meter{gateway: c.gateway, b: b}, installConsumers(c.gateway), b.N*benchConsumers
		began := time.Now()
		m.live(func() error { return m.workInGo(workers, benchSlots, claims, decodeTranscript) },
			func() { m.endEach(m.admin, benchProducers, 0, b.N) })
		b.ReportMetric(float64(claims)/m.lastAck.Sub(began).Seconds(), "claims/s")
	})
	// One job for each consumer: with the transcript, or with 200 bytes in its place.
	for _, size := range []int{4096, 200} {
		b.Run(fmt.Sprint("jetstream-", size), func(b *testing.B) { plainQueue(b, size) })
	}
}

func decodeTranscript(ctx context.Context, job *sdk.Job) error {
	for _, err := range job.ReadTranscript(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

func init() { roles["plain-nats"] = runPlainServer }

// runPlainServer takes its folder, client address, cluster address and routes.
func runPlainServer(args []string) error {
	port := func(address string) int {
		number, _ := strconv.Atoi((&url.URL{Host: address}).Port())
		return number
	}
	plain, err := server.NewServer(&server.Options{
		ServerName: fmt.Sprint("n", port(args[1])), Host: "127.0.0.1", Port: port(args[1]), NoLog: true,
		JetStream: true, StoreDir: args[0], SyncAlways: true,
		Cluster: server.ClusterOpts{Name: "plain", Host: "127.0.0.1", Port: port(args[2])}, Routes: server.RoutesFromStr(args[3]),
	})
	if err != nil {
		return err
	}
	plain.Start()
	plain.WaitForShutdown()
	return nil
}

func startPlainCluster(b *testing.B) jetstream.JetStream {
	var clients, peers []string
	for range 3 {
		clients, peers = append(clients, reserveAddress(b)), append(peers, reserveAddress(b))
	}
	for i := range clients {
		start(b, nil, role("plain-nats", b.TempDir(), clients[i], peers[i], "nats://"+strings.Join(peers, ",nats://"))...)
	}
	conn, err := nats.Connect(strings.Join(clients, ","), nats.RetryOnFailedConnect(true), nats.ReconnectWait(100*time.Millisecond))
	check(b, err)
	b.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(b, err)
	return js
}

func plainQueue(b *testing.B, size int) {
	js := startPlainCluster(b)
	var stream jetstream.Stream
	eventually(b, "the stream exists", func() bool {
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		stream, _ = js.CreateStream(ctx, jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs.*"}, Retention: jetstream.WorkQueuePolicy, Replicas: 3})
		return stream != nil
	})
	var acked atomic.Int64
	for i := range benchConsumers {
		consumer, err := stream.CreateConsumer(b.Context(), jetstream.ConsumerConfig{Durable: fmt.Sprint("c", i), FilterSubject: fmt.Sprint("jobs.", i), MaxAckPending: benchSlots})
		check(b, err)
		consuming, err := consumer.Consume(func(job jetstream.Msg) {
			go func() {
				if job.DoubleAck(b.Context()) == nil {
					acked.Add(1)
				}
			}()
		})
		check(b, err)
		defer consuming.Stop()
	}

	corpus()
	b.ResetTimer()
	spread(b, benchProducers, b.N, func(int64) error {
		job := []byte(someProse(size))
		var confirmations [benchConsumers]jetstream.PubAckFuture
		for i := range confirmations {
			var err error
			if confirmations[i], err = js.PublishAsync(fmt.Sprint("jobs.", i), job); err != nil {
				return err
			}
		}
		for _, confirmation := range confirmations {
			select {
			case <-confirmation.Ok():
			case err := <-confirmation.Err():
				return err
			}
		}
		return nil
	})
	eventually(b, "every job is acked", func() bool { return acked.Load() >= int64(b.N*benchConsumers) })
	b.StopTimer()
	b.ReportMetric(float64(b.N*benchConsumers)/b.Elapsed().Seconds(), "claims/s")
}
