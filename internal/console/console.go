// Package console serves the files of the operator's web page. They hold no
// data: the page asks the API for that, with a login of its own.
package console

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

// Path is where the page is, and where the names of its files start.
const Path = "/console"

//go:embed static
var files embed.FS

// policy lets the page load and call only its own gateway. Trusted Types, with
// no policy allowed, make the browser refuse to turn any string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Serve answers a request for the page or one of its files.
func Serve(w http.ResponseWriter, r *http.Request) {
	name := "page.html"
	if file, ok := strings.CutPrefix(r.URL.Path, Path+"/"); ok {
		name = path.Base(file)
	}
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, files, "static/"+name)
}
