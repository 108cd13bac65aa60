package broker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyARecentServerIsTrusted(t *testing.T) {
	for version, trusted := range map[string]bool{
		"2.15.0": true, "2.15.3-RC.1": true, "2.100.0": true, "3.0.0": true,
		"2.14.9": false, "2.2.0": false, "1.40.0": false, "": false, "dev": false,
	} {
		if err := checkVersion(version); (err == nil) != trusted {
			t.Errorf("version %q gave %v", version, err)
		}
	}
}

func TestAClusterThatIsFormingCountsInFull(t *testing.T) {
	for _, claimedSize := range []int{0, 2, 3} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"server_id": %q, "version": "2.15.0", "jetstream": {"config": {"sync_always": true}, "meta": {"cluster_size": %d}}}`, r.URL.Path, claimedSize)
		}))
		defer server.Close()
		for _, third := range []string{server.URL + "/c", "unanswered"} {
			if size, err := countVouched(t.Context(), []string{server.URL + "/a", server.URL + "/b", third}, "/a/varz", "a"); size != 3 {
				t.Errorf("three servers that claim to be %d count as %d: %v", claimedSize, size, err)
			}
		}
	}
}
