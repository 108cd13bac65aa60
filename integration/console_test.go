//go:build linux || darwin

package integration

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

func TestAConsoleLoginOutlivesItsWriter(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	writer := c.writer()
	follower := c.others(writer)[0]
	link, err := c.admin.ConsoleLink(t.Context())
	check(t, err)
	_, code, _ := strings.Cut(link.Path, "#code=")
	var login api.ConsoleLogin
	_, answer := follower.request("", http.MethodPost, "/v1/console/logins", strings.NewReader(`{"code": "`+code+`"}`))
	check(t, json.Unmarshal(answer, &login))
	scraper := c.token(api.TokenRequest{Role: api.TokenMetrics})

	writer.kill()
	eventually(t, "the login shows the doctor's finding of the dead node", func() bool {
		var list api.Findings
		_, answer := follower.request(login.Token, http.MethodGet, "/v1/findings", nil)
		check(t, json.Unmarshal(answer, &list))
		return slices.ContainsFunc(list.Findings, func(f api.Finding) bool { return f.Check == "node" && f.Subject == writer.name })
	})
	for _, m := range c.others(writer) {
		eventually(t, m.name+" serves the metric of the dead node", func() bool {
			_, text := m.request(scraper, http.MethodGet, "/metrics", nil)
			return bytes.Contains(text, fmt.Appendf(nil, "postlude_node_up{node=%q} 0", writer.name))
		})
	}
}
