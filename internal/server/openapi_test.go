package server_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postlude-dev/postlude/api"
)

var spec struct {
	sync.Mutex `json:"-"`
	compiler   *jsonschema.Compiler
	routes     *http.ServeMux

	Paths map[string]map[string]struct {
		Description string `json:"description"`
	}
}

// loadSpec needs the lock.
func loadSpec(c client) {
	if spec.routes != nil {
		return
	}
	response, err := c.send(c.t.Context(), "GET /openapi.json", "")
	check(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(c.t, err)
	check(c.t, json.Unmarshal(text, &spec, json.MatchCaseInsensitiveNames(true)))
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	check(c.t, err)
	spec.compiler, spec.routes = jsonschema.NewCompiler(), http.NewServeMux()
	check(c.t, spec.compiler.AddResource("urn:api", document))
	for path, methods := range spec.Paths {
		for method := range methods {
			spec.routes.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
}

// conforms checks an answer against its schema.
func conforms(c client, response *http.Response, body []byte) error {
	spec.Lock()
	defer spec.Unlock()
	loadSpec(c)
	pointer, media := "/components/schemas/Error", response.Header.Get("Content-Type")
	if response.StatusCode == http.StatusOK {
		_, pattern := spec.routes.Handler(response.Request)
		if pattern == "" && !strings.Contains(response.Request.URL.Path, "//") {
			return fmt.Errorf("%s is not documented", response.Request.URL)
		} else if !strings.Contains(pattern, "/v1/") {
			return nil
		}
		method, path, _ := strings.Cut(pattern, " ")
		escape := strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace
		pointer = "/paths/" + escape(path) + "/" + strings.ToLower(method) + "/responses/200/content/" + escape(media) + "/schema"
	} else if media != "application/problem+json" {
		return fmt.Errorf("status %d comes as %q", response.StatusCode, media)
	}
	schema, err := spec.compiler.Compile("urn:api#" + pointer)
	for line := range bytes.Lines(body) {
		var value any
		if err == nil {
			err = json.Unmarshal(line, &value)
		}
		if err == nil {
			err = schema.Validate(value)
		}
	}
	return err
}

func TestOpenAPIIsExact(t *testing.T) {
	r := start(t, "")
	var document struct {
		Components struct {
			Schemas map[string]struct {
				Required   []string
				Properties map[string]struct{ Type, Enum any }
			}
		}
	}
	check(t, json.Unmarshal(r.admin.text("GET /openapi.json", ""), &document, json.MatchCaseInsensitiveNames(true)))
	schemas := document.Components.Schemas
	spec.Lock()
	defer spec.Unlock()
	for name, schema := range schemas {
		_, err := spec.compiler.Compile("urn:api#/components/schemas/" + name)
		check(t, err)
		for member, property := range schema.Properties {
			if _, nullable := property.Type.([]any); nullable {
				t.Errorf("%s.%s may be null", name, member)
			}
		}
	}
	equal(t, slices.Sorted(slices.Values(schemas["Session"].Required)), []string{"entries", "sessionId"})
	equal(t, schemas["Ack"].Required, []string{"kind"})
	equal(t, schemas["ClaimRequest"].Required, nil)
	equal[any](t, schemas["Acked"].Properties["state"].Enum, []any{"pending", "leased", "processed", "dead", "released"})
}

func TestEveryRouteKeepsToItsRoles(t *testing.T) {
	r := start(t, "")
	callers := map[string]client{"admin": r.admin, "plugin": r.worker, "host": r.as(`{"role": "host"}`)}
	queue := regexp.MustCompile(`^/v1/(sessions|batch/sessions|pins|claims|batch/acks|notices|diagnostics|status|plugins|consumers|tokens|config$|dlq|backfills|backup|restore)`)
	shared := map[string]string{
		"POST /v1/sessions": "host admin", "POST /v1/batch/sessions": "host admin", "GET /v1/sessions/{id}": "host admin",
		"POST /v1/pins": "host admin", "GET /v1/diagnostics": "plugin admin", "GET /v1/notices": "plugin", "POST /v1/batch/acks": "plugin",
	}
	for path, methods := range spec.Paths {
		for method, operation := range methods {
			pattern := strings.ToUpper(method) + " " + path
			route := strings.NewReplacer("{", "", "}", "").Replace(pattern)
			if slices.Contains([]string{"/healthz", "/readyz", "/openapi.json"}, path) {
				client{t, r.URL, ""}.text(route, "")
				continue
			} else if pattern == "POST /v1/console/logins" { // takes a one-time link in place of a token
				client{t, r.URL, ""}.refused(route, "", api.CodeUnauthenticated, "link")
				continue
			}
			if roles, isShared := shared[pattern]; queue.MatchString(path) {
				if strings.HasPrefix(path, "/v1/claims") {
					roles = "plugin"
				} else if !isShared {
					roles = "admin"
				}
				equal(t, pattern+" "+operation.Description, pattern+" Roles: ["+roles+"].")
			}
			client{t, r.URL, ""}.refused(route, "", api.CodeUnauthenticated, "Bearer")
			client{t, r.URL, "postlude_wrong"}.refused(route, "", api.CodeUnauthenticated, "unknown")
			for role, caller := range callers {
				if !strings.Contains(operation.Description, role) {
					caller.refused(route, "", api.CodeForbidden, role)
				}
			}
		}
	}
}
