//go:build linux

package integration

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// meter is a deployment whose costs are printed, a row for each thing timed.
// Its benchmarks size themselves: run them with -benchtime 1x.
type meter struct {
	*gateway
	b      *testing.B
	nodes  []*process
	web    *http.Client
	agents []*process // running clients, whose time counts with ours
	// lastAck ends the time of workers, which linger over their polls as they stop.
	lastAck time.Time
}

func startMeter(b *testing.B, nodes int) *meter {
	corpus()
	m := &meter{b: b, web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}}}
	b.Cleanup(m.web.CloseIdleConnections)
	if nodes == 1 {
		m.gateway = startGateway(b)
		m.nodes = []*process{m.process}
		return m
	}
	c := planCluster(b, nodes, nil).start()
	c.awaitWhole()
	m.gateway = c.follower().gateway // the longer way to the writer
	for _, node := range c.nodes {
		m.nodes = append(m.nodes, node.process)
	}
	return m
}

// time prints the rate of work that does count things, and the processor time of each.
func (m *meter) time(what string, count int, work func()) {
	began, gateway, client := time.Now(), m.gatewayCPU(), m.clientCPU()
	work()
	took := time.Since(began)
	if m.lastAck.After(began) {
		took = m.lastAck.Sub(began)
	}
	each := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(count) }
	fmt.Printf("%-40s %-42s %9.1f /s %10.0f µs gateway %10.0f µs client\n", strings.TrimPrefix(m.b.Name(), "Benchmark"), what,
		float64(count)/took.Seconds(), each(m.gatewayCPU()-gateway), each(m.clientCPU()-client))
}

// repeat times count calls, of which callers are under way at once.
func (m *meter) repeat(what string, callers, count int, call func(n int64) error) {
	m.time(what, count, func() { spread(m.b, callers, count, call) })
}

func (m *meter) gatewayCPU() (total time.Duration) {
	for _, node := range m.nodes {
		total += node.cpuTime()
	}
	return total
}

// clientCPU is the time of this process, of the programs that have ended, and of the agents.
func (m *meter) clientCPU() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var used syscall.Rusage
		check(m.b, syscall.Getrusage(who, &used))
		total += time.Duration(used.Utime.Nano() + used.Stime.Nano())
	}
	for _, agent := range m.agents {
		total += familyCPU(m.b, strconv.Itoa(agent.cmd.Process.Pid))
	}
	return total
}

// familyCPU is the time of a process that is at rest and of all that it has started.
func familyCPU(b *testing.B, pid string) (total time.Duration) {
	const userTime, childrensSystemTime = 13, 16
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	check(b, err)
	for _, field := range strings.Fields(string(stat))[userTime : childrensSystemTime+1] {
		ticks, err := time.ParseDuration(field + "0ms")
		check(b, err)
		total += ticks
	}
	threads, err := filepath.Glob("/proc/" + pid + "/task/*/children")
	check(b, err)
	for _, thread := range threads {
		children, _ := os.ReadFile(thread) // a thread that has ended has none
		for child := range strings.FieldsSeq(string(children)) {
			total += familyCPU(b, child)
		}
	}
	return total
}

// send makes one plain HTTP request, such as "GET /v1/status". A body that is not
// bytes goes as JSON. The answer is decoded, or with a nil answer read and dropped.
func (m *meter) send(token, route string, body, answer any) (err error) {
	text, raw := body.([]byte)
	if !raw && body != nil {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	return m.stream(token, route, bytes.NewReader(text), int64(len(text)), answer)
}

func (m *meter) stream(token, route string, body io.Reader, length int64, answer any) error {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(m.b.Context(), method, m.url+path, body)
	if err != nil {
		return err
	}
	request.ContentLength = length
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := m.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		problem := new(api.Error)
		if err = json.UnmarshalRead(response.Body, problem); err == nil {
			err = problem
		}
	case answer != nil:
		err = json.UnmarshalRead(response.Body, answer)
	default:
		_, err = io.Copy(io.Discard, response.Body)
	}
	return err
}
