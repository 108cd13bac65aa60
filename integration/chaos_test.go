//go:build linux

package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults TestChaos deals in all; by default, one of each kind")
	firstSeed  = flag.Uint64("seed", 1, "the seed of TestChaos's first cluster")
	seedCount  = flag.Int("seeds", 4, "how many clusters share the faults, each with the next seed")
)

// storm is a cluster under load, and the dice that choose its faults.
type storm struct {
	*cluster
	network *network
	witness *witness
	dice    *rand.Rand
}

// fault does its harm to a node, and undoes it.
type fault struct {
	name   string
	strike func(*storm, *member)
}

var faults = []fault{
	{"kill", func(s *storm, m *member) {
		m.kill()
		s.endure()
		m.launch()
	}},
	{"pause", func(s *storm, m *member) {
		m.signal(syscall.SIGSTOP)
		s.endure()
		m.signal(syscall.SIGCONT)
	}},
	{"wipe", func(s *storm, m *member) {
		m.kill()
		check(s.t, os.RemoveAll(m.dir))
		s.endure()
		m.launch()
	}},
	{"cut off", func(s *storm, m *member) {
		s.network.sever(m, s.others(m)...)
		eventually(s.t, "the node that is cut off says so", func() bool { return m.ready() != nil })
		s.endure()
		if m.ready() == nil {
			s.t.Fatalf("%s is ready though it is cut off", m.name)
		}
		s.network.heal()
	}},
	{"stop", func(s *storm, m *member) {
		m.terminate()
		s.endure()
		m.launch()
	}},
	{"cut one link of", func(s *storm, m *member) {
		s.network.sever(m, s.others(m)[s.dice.IntN(2)])
		s.dawdle()
		s.endure()
		s.network.heal()
	}},
	{"kill all but", func(s *storm, m *member) { s.killAtOnce(s.others(m)) }},
	{"kill all, with", func(s *storm, _ *member) { s.killAtOnce(s.nodes) }},
}

func (s *storm) killAtOnce(nodes []*member) {
	for _, m := range nodes {
		m.signal(syscall.SIGKILL)
	}
	for _, m := range nodes {
		m.wait()
	}
	for _, m := range nodes {
		m.launch()
	}
}

// endure mostly lasts until the other nodes work on their own, and else ends at any point of the takeover.
func (s *storm) endure() {
	if s.dice.IntN(3) == 0 {
		s.dawdle()
	} else {
		s.awaitWork()
	}
}

func (s *storm) dawdle() { time.Sleep(time.Duration(s.dice.Int64N(int64(7 * time.Second)))) }

// awaitWork wants more acks than can have been under way.
func (s *storm) awaitWork() {
	goal := s.witness.acks.Load() + 50
	eventually(s.t, "work flows", func() bool { return s.witness.acks.Load() >= goal })
}

func (s *storm) chooseVictim() (role string, victim *member) {
	switch pick := s.dice.IntN(5); {
	case pick < 2:
		return "the writer", s.writer()
	case pick < 4:
		return "the journal's leader", s.leader()
	}
	return "any node", s.nodes[s.dice.IntN(len(s.nodes))]
}

func startStorm(t testing.TB, seed uint64, binary string) (s *storm, calm func()) {
	s = &storm{network: &network{t: t}, dice: rand.New(rand.NewPCG(seed, 0))}
	s.cluster = planCluster(t, 3, s.network.front)
	for _, m := range s.nodes {
		m.binary = binary
	}
	s.start().awaitWhole()
	s.witness, calm = watch(s.cluster, seed)
	s.awaitWork()
	return s, calm
}

func TestChaos(t *testing.T) {
	t.Parallel()
	var clusters sync.WaitGroup
	defer clusters.Wait()
	for i := range *seedCount {
		seed := *firstSeed + uint64(i)
		clusters.Go(func() {
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				s, calm := startStorm(t, seed, gatewayBinary)
				dealt := 0
				for n := i; n < max(*faultCount, len(faults)); n += *seedCount {
					f := faults[n%len(faults)]
					if *faultCount > 0 {
						f = faults[s.dice.IntN(len(faults))]
					}
					role, victim := s.chooseVictim()
					t.Logf("%s %s %s (%s)", timeOfDay(), f.name, role, victim.name)
					f.strike(s, victim)
					s.awaitWhole()
					s.awaitWork()
					dealt++
				}
				calm()

				w := s.witness
				w.finishWork(t)
				w.checkWork(t)
				w.checkState()
				w.checkCopies(s.cluster)
				t.Logf("%d faults, %d confirmed sessions, %d confirmed acks, %d state calls", dealt, len(w.confirmed), len(w.settled), len(w.history))
				for _, finding := range w.summary() {
					t.Error(finding)
				}
			})
		})
	}
}

// timeOfDay matches the nodes' logs.
func timeOfDay() string { return time.Now().Format("15:04:05.000") }

func TestChaosCheckerFindsABrokenFence(t *testing.T) {
	if *faultCount == 0 {
		t.Skip("it builds another gateway, so it runs only with -faults")
	}
	t.Parallel()
	s, calm := startStorm(t, *firstSeed, buildWithoutFence(t))
	// A writer that wakes to find its connections gone steps down anyway, so this may take a few tries.
	eventually(t, "a deposed writer goes on", func() bool {
		old := s.writer()
		stepDowns := func() int { return strings.Count(old.stderr.String(), "no longer the writer") }
		before := stepDowns()
		old.signal(syscall.SIGSTOP)
		s.awaitWork()
		old.signal(syscall.SIGCONT)
		s.awaitWork()
		s.awaitWork()
		return stepDowns() == before
	})
	calm()

	w := s.witness
	w.checkState()
	t.Log(strings.Join(w.summary(), "\n"))
	if len(w.findings[notLinearizable])+len(w.findings[settledTwice])+len(w.findings[ackUndone]) == 0 {
		t.Error("two writers ran at once, and the checker found nothing")
	}
}

// buildWithoutFence builds a gateway whose writer, once it has the role, takes a rival's record for its own.
func buildWithoutFence(t *testing.T) string {
	const fence, gap = "return errDeposed", "if s.Heard().Term == 0 && sequence > 1 { return nil }; return errDeposed"
	original, err := filepath.Abs("../store/append.go")
	check(t, err)
	source, err := os.ReadFile(original)
	check(t, err)
	if !strings.Contains(string(source), fence) {
		t.Fatal("the fence has moved")
	}
	dir := t.TempDir()
	broken, overlay, binary := filepath.Join(dir, "append.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "gateway")
	check(t, os.WriteFile(broken, []byte(strings.Replace(string(source), fence, gap, 1)), 0o600))
	check(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, original, broken), 0o600))
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-overlay", overlay, "-o", binary, "../cmd/gateway").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}
