package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// Replica is one server's copy of the journal.
type Replica struct {
	Server           string
	Leader, UpToDate bool

	silence time.Duration
}

// Replicas lists the copies, as JetStream's leader sees them. There are none without a cluster.
func (j *Journal) Replicas(ctx context.Context) ([]Replica, error) {
	const inFlight = 10 // records that a healthy copy may trail by
	info, err := streamInfo(ctx, j.js, j.name)
	if err != nil || info.Cluster == nil || info.Config.Replicas == 1 {
		return nil, err
	}
	replicas := []Replica{{Server: info.Cluster.Leader, Leader: true, UpToDate: true}}
	for _, peer := range info.Cluster.Replicas {
		heard := !peer.Offline && peer.Active < 3*time.Second
		replicas = append(replicas, Replica{Server: peer.Name, UpToDate: heard && (peer.Current || peer.Lag < inFlight), silence: peer.Active})
	}
	return replicas, nil
}

// AllCurrent reports whether every copy of the journal is up to date, and has been heard from since a moment.
func (b *Broker) AllCurrent(ctx context.Context, since time.Time) bool {
	if b.replicas == 1 {
		return true
	}
	replicas, err := b.Journal.Replicas(ctx)
	return err == nil && !slices.ContainsFunc(replicas, func(r Replica) bool { return !r.UpToDate || r.silence > time.Since(since) })
}

// awaitCopies returns once this node's own files hold what the streams held when it asked.
//
// A wiped node can read from the others at once, and their leader remembers it
// as current. Were it called ready then, the next wipe might take the last copy.
func (b *Broker) awaitCopies(ctx context.Context) error {
	snapshots, err := b.Snapshots(ctx)
	if err != nil {
		return err
	}
	for _, sequence := range snapshots {
		// A snapshot may have been deleted since, and one that is beyond repair must not keep every node out.
		if err := b.awaitCopy(ctx, snapshotName(sequence)); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			b.log.Warn("a snapshot was not copied", "sequence", sequence, "error", err)
		}
	}
	if err := b.awaitCopy(ctx, objectShelf); err != nil {
		return err
	}
	return b.awaitCopy(ctx, journalStream)
}

// awaitCopy fails if the stream is gone, or stays without a leader.
func (b *Broker) awaitCopy(ctx context.Context, name string) error {
	name = b.streamName(name)
	var goal *jetstream.StreamInfo
	for answered, reported := time.Now(), time.Now(); ctx.Err() == nil && !b.Broken(); time.Sleep(electionPoll / 8) {
		info, err := streamInfo(ctx, b.journal, name)
		if err != nil {
			if errors.Is(err, jetstream.ErrStreamNotFound) || time.Since(answered) > electionTime {
				return err
			}
			continue
		}
		if answered = time.Now(); goal == nil {
			goal = info
		}
		ours := slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Name == b.server.Name() })
		if !ours || b.holds(name, goal.State.LastSeq) {
			return nil // it leads, is not among the replicas, or has caught up
		}
		if time.Since(reported) > reportCadence {
			reported = time.Now()
			b.log.Info("copying from the other nodes", "stream", name, "bytes", info.State.Bytes)
		}
	}
	return errors.Join(errors.New("the copying was cut short"), ctx.Err())
}

func (b *Broker) holds(name string, sequence uint64) bool {
	account, err := b.server.JszAccount(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true})
	return err == nil && slices.ContainsFunc(account.Streams, func(s server.StreamDetail) bool { return s.Name == name && s.State.LastSeq >= sequence })
}

// streamInfo asks a stream's leader. It uses a handle of its own, since Info writes to the one that it is called on.
func streamInfo(ctx context.Context, js jetstream.JetStream, name string) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*electionPoll)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		// While there is none, any replica answers, with what little it may have.
		return nil, errors.New("the stream " + name + " has no leader")
	}
	return info, nil
}
