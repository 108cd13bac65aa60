package server

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

var errNoRoute = api.Errorf(api.CodeNotFound, "there is no such route: /openapi.json lists them, and ids in a path must be percent-encoded")

// slashID stands in for the id "/", which ServeMux takes for a trailing slash
// even when it is encoded. No id equals it, since ids are valid UTF-8.
const slashID = "\xff"

// routable readies a request for ServeMux. It refuses an API path that ServeMux
// would redirect, since the cleaned path could name another session.
func routable(r *http.Request) (*http.Request, bool) {
	path := r.URL.EscapedPath()
	rest, isAPI := strings.CutPrefix(path, "/v1/")
	if !isAPI {
		return r, true
	}
	for segment := range strings.SplitSeq(rest, "/") {
		switch segment {
		case "", ".", "..":
			return nil, false
		case "%2F", "%2f":
			r = r.Clone(r.Context())
			path = strings.Replace(path+"/", "/"+segment+"/", "/"+url.PathEscape(slashID)+"/", 1)
			path = strings.TrimSuffix(path, "/")
			r.URL.RawPath = path
			r.URL.Path, _ = url.PathUnescape(path) // EscapedPath gives a valid encoding
		}
	}
	return r, true
}

// id is the {id} of the path.
func (c *call) id() string {
	if id := c.request.PathValue("id"); id != slashID {
		return id
	}
	return "/"
}
