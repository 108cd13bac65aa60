//go:build linux || darwin

package integration

import (
	"bytes"
	"crypto/rand"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// inventory is some of each kind of data, to be found again elsewhere.
type inventory struct {
	plugin *plugin
	texts  map[string]string // of the sessions that wait
	blob   []byte
}

func stock(g *gateway) *inventory {
	t := g.t
	s := &inventory{plugin: g.install("p"), blob: noise(3 << 20), texts: map[string]string{"small": rand.Text(), "large": strings.Repeat(rand.Text(), 50_000)}}
	g.end("done", "text")
	s.plugin.finish(s.plugin.claim())
	for id, text := range s.texts {
		g.end(id, text)
	}
	files := openFiles(t, s.plugin.Client)
	check(t, files.Register(t.Context(), "kept", bytes.NewReader(s.blob), 0))
	check(t, files.Register(t.Context(), "transient", bytes.NewReader(noise(1<<20)), 0, sdk.TTL(time.Hour)))
	totals, err := sdk.OpenKeyed[int](s.plugin.Client, totalsOptions)
	check(t, err)
	check(t, totals.Register(t.Context(), "k", 7))
	return s
}

// verify works through the inventory on another deployment, with the plugin's old token.
func (s *inventory) verify(g *gateway, withTransient bool) {
	t := g.t
	t.Helper()
	p := &plugin{Client: g.client(s.plugin.token), t: t, gateway: g, consumerID: s.plugin.consumerID}
	for range s.texts {
		claim := p.claim()
		if want, known := s.texts[claim.SessionID]; !known || p.firstText(claim) != want {
			t.Errorf("session %s came again, or with other text", claim.SessionID)
		}
		p.finish(claim)
	}
	if status := p.status(); status.Processed != int64(1+len(s.texts)) || !status.Settled() {
		t.Errorf("got %+v, want every session processed", status)
	}
	if !bytes.Equal(readBlob(t, p.Client, "kept"), s.blob) {
		t.Error("the blob came back changed")
	}
	if found := readBlob(t, p.Client, "transient") != nil; found != withTransient {
		t.Errorf("the blob with a TTL is there: %v", found)
	}
	totals, err := sdk.OpenKeyed[int](p.Client, totalsOptions)
	check(t, err)
	if value, _, err := totals.Lookup(t.Context(), "k"); value != 7 {
		t.Errorf("the keyed entry is %d, %v", value, err)
	}
}

var filesOptions = api.BlobOptions{Namespace: "files", MaxEntries: 10, MaxBytesPerEntry: 32 << 20, MaxBytesPerNamespace: 64 << 20}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // documented never to fail
	return data
}

func openFiles(t testing.TB, client *sdk.Client) *sdk.Blobs[int] {
	files, err := sdk.OpenBlobs[int](client, filesOptions)
	check(t, err)
	return files
}

// readBlob returns nil if there is none.
func readBlob(t testing.TB, client *sdk.Client, key string) []byte {
	t.Helper()
	blob, err := openFiles(t, client).Lookup(t.Context(), key)
	if check(t, err); blob == nil {
		return nil
	}
	defer blob.Close()
	content, err := io.ReadAll(blob)
	check(t, err)
	return content
}
