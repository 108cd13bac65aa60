package cli

import (
	"strings"
	"testing"
)

func TestConsolePrintsALink(t *testing.T) {
	u, gateway := newOperator(t)
	link := u.ok("console").remarks("works once").stdout.String()
	equal(t, "the link "+link+" names the console", strings.HasPrefix(link, gateway.URL+"/console#code="), true)
	equal(t, "the link holds the token", strings.Contains(link, gateway.AdminToken), false)
}
