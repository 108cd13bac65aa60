package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

// The oldest server whose behaviour the store has been checked against.
const minMajor, minMinor = 2, 15

// ErrUnsafe marks an existing NATS on which a confirmed write could be lost.
var ErrUnsafe = errors.New("this NATS cannot be trusted with confirmed writes")

const syncFix = "set `sync_interval: always` in the jetstream block of every server"

// Vet checks again that an existing NATS syncs each write, since a server can
// come back with other settings. Only ErrUnsafe says that it does not.
func (b *Broker) Vet(ctx context.Context) error {
	if b.opts.NATS == nil {
		return nil
	}
	_, err := b.vet(ctx)
	return err
}

// vet returns the number of servers. A client cannot ask a server whether it
// syncs, so the answer comes from their monitoring endpoints.
func (b *Broker) vet(ctx context.Context) (size int, err error) {
	conn := b.journal.Conn()
	if err := checkVersion(conn.ConnectedServerVersion()); err != nil {
		return 0, err
	}
	if conn.MaxPayload() < 1<<20 {
		return 0, fmt.Errorf("the NATS server's max_payload is %d: raise it to 1MB or more", conn.MaxPayload())
	}
	return countVouched(ctx, b.opts.NATS.Monitors, conn.ConnectedServerId(), conn.ConnectedServerName())
}

func countVouched(ctx context.Context, monitors []string, connectedID, connectedName string) (size int, err error) {
	if len(monitors) == 0 {
		return 0, fmt.Errorf("%w: a stock server syncs only every two minutes, and this one's setting cannot be seen; "+
			"%s, give each an http_port, and name those with --nats-monitor http://A:8222,http://B:8222", ErrUnsafe, syncFix)
	}

	verified, silent := map[string]bool{}, []error{}
	for _, monitor := range monitors {
		facts, err := readMonitor(ctx, monitor)
		if err != nil {
			silent = append(silent, err)
			continue
		}
		if !facts.JetStream.Config.SyncAlways {
			return 0, fmt.Errorf("%w: server %q does not sync each write, or has JetStream off; %s", ErrUnsafe, facts.Name, syncFix)
		}
		if err := checkVersion(facts.Version); err != nil {
			return 0, err
		}
		verified[facts.ID], size = true, max(size, facts.JetStream.Meta.Size)
	}
	// A cluster that is still forming counts only the servers that it has met.
	size = max(size, len(verified)+len(silent))
	unanswered := errors.Join(silent...)
	switch {
	case !verified[connectedID]:
		return 0, errors.Join(fmt.Errorf("no --nats-monitor answers for the connected server %q: name its monitoring endpoint", connectedName), unanswered)
	case len(monitors) < size || len(verified) <= size/2 || unanswered == nil && len(verified) < size:
		return 0, errors.Join(fmt.Errorf("the NATS cluster has %d servers, and --nats-monitor vouches for %d: name them all", size, len(verified)), unanswered)
	}
	return size, nil
}

func checkVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("the NATS server gives no version: %w", err)
	} else if major < minMajor || major == minMajor && minor < minMinor {
		return fmt.Errorf("%w: a server has version %s; upgrade it to %d.%d or later", ErrUnsafe, version, minMajor, minMinor)
	}
	return nil
}

type serverFacts struct {
	ID        string `json:"server_id"`
	Name      string `json:"server_name"`
	Version   string `json:"version"`
	JetStream struct {
		Config struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
		Meta struct {
			Size int `json:"cluster_size"`
		} `json:"meta"`
	} `json:"jetstream"`
}

func readMonitor(ctx context.Context, monitor string) (facts serverFacts, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(monitor, "/")+"/varz", nil)
	if err != nil {
		return facts, fmt.Errorf("--nats-monitor: %w", err)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return facts, err
	}
	defer response.Body.Close()
	if json.UnmarshalRead(response.Body, &facts) != nil || facts.ID == "" {
		return facts, fmt.Errorf("%s is not a NATS monitoring endpoint", request.URL.Redacted())
	}
	return facts, nil
}
