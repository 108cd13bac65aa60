package watch_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/internal/hosttest"
	"github.com/postlude-dev/postlude/internal/spool"
	"github.com/postlude-dev/postlude/internal/watch"
	"github.com/postlude-dev/postlude/sdk"
)

func TestMain(m *testing.M) { hosttest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// rig is a watcher of one folder, with a host token and a clock that moves only when told.
type rig struct {
	t        testing.TB
	root     string
	now      time.Time
	options  watch.Options
	watcher  *watch.Watcher
	uploaded atomic.Int64 // bytes of sessions

	gw     *gatewaytest.Gateway
	host   *sdk.Client
	plugin *sdk.Client // of every lane, and no kind
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, root: t.TempDir(), now: time.Now()}
	r.options = watch.Options{
		Paths: []string{r.root}, Dir: filepath.Join(t.TempDir(), "watch"), Spool: spool.Spool(filepath.Join(t.TempDir(), "hooks")),
		Now: func() time.Time { return r.now },
	}
	r.newGateway()
	t.Cleanup(func() { must(t, r.watcher.Close()) })
	return r
}

// newGateway points a new watcher, with the same cursor, at an empty gateway.
func (r *rig) newGateway() {
	r.gw = gatewaytest.Start(r.t)
	r.plugin = r.gw.Install(`{id: "p", sessionConsumers: [{effectKind: "e", consumeLanes: ["*"]}]}`)
	target, err := url.Parse(r.gw.URL)
	must(r.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusServiceUnavailable) }
	meter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/sessions") {
			request.Body = counted{request.Body, &r.uploaded}
		}
		proxy.ServeHTTP(w, request)
	}))
	r.t.Cleanup(meter.Close)
	r.host, err = sdk.New(meter.URL, r.gw.Token(api.TokenRequest{Role: api.TokenHost}))
	must(r.t, err)
	r.restart()
}

type counted struct {
	io.ReadCloser
	total *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.total.Add(int64(n))
	return n, err
}

func (r *rig) restart() {
	r.t.Helper()
	if r.watcher != nil {
		must(r.t, r.watcher.Close())
	}
	var err error
	r.watcher, err = watch.Open(r.host, r.options)
	must(r.t, err)
}

func (r *rig) path(name string) string { return filepath.Join(r.root, name) }

func (r *rig) write(name, text string) {
	r.t.Helper()
	hosttest.Append(r.t, r.path(name), text, r.now)
}

// say adds to the Claude Code session whose file is named after its id.
func (r *rig) say(id string, texts ...string) {
	r.t.Helper()
	r.write(id+".jsonl", hosttest.Claude{ID: id}.Said(texts...))
}

func (r *rig) wait(length time.Duration) { r.now = r.now.Add(length) }

// scan scans a second later, and expects the work that it gives, as "id revision: texts".
func (r *rig) scan(want ...string) {
	r.t.Helper()
	r.wait(time.Second)
	must(r.t, r.watcher.Scan(r.t.Context()))
	var got []string
	for more := true; more; {
		claims, err := r.plugin.Claim(r.t.Context(), api.ClaimRequest{Limit: 100, Inline: api.ViewConversation})
		must(r.t, err)
		for _, claim := range claims {
			work := fmt.Sprintf("%s %d:", claim.SessionID, claim.Revision)
			var entries []api.Entry
			must(r.t, json.Unmarshal(claim.Entries, &entries))
			for _, entry := range entries {
				work += fmt.Sprintf(" %.30s", entry.Text)
			}
			got = append(got, work)
			_, err := r.plugin.Ack(r.t.Context(), claim.ClaimID, api.Ack{Kind: api.AckProcessed})
			must(r.t, err)
		}
		status, err := r.gw.Admin.Status(r.t.Context())
		must(r.t, err)
		more = status.Consumers[0].Pending > 0
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		r.t.Errorf("work (-want +got):\n%s", diff)
	}
}

// scanIdle is scan after the idle time.
func (r *rig) scanIdle(want ...string) {
	r.t.Helper()
	r.wait(watch.DefaultIdle)
	r.scan(want...)
}

func (r *rig) stored(id string) api.SessionInfo {
	r.t.Helper()
	info, err := r.gw.Admin.Session(r.t.Context(), id)
	must(r.t, err)
	return info
}

func (r *rig) sessions() int {
	r.t.Helper()
	status, err := r.gw.Admin.Status(r.t.Context())
	must(r.t, err)
	return int(status.Sessions)
}

func (r *rig) sources() []api.Source {
	r.t.Helper()
	watchers, err := r.gw.Admin.Watchers(r.t.Context())
	must(r.t, err)
	return watchers[0].Sources
}

// hasProblem expects one problem with the words, or none if they are "".
func (r *rig) hasProblem(words string) {
	r.t.Helper()
	if problems := r.sources()[0].Problems; len(problems) != min(len(words), 1) || words != "" && !strings.Contains(problems[0], words) {
		r.t.Errorf("the problems are %q, want %q", problems, words)
	}
}
