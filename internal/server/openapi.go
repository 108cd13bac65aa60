package server

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

var pathParameter = regexp.MustCompile(`{(\w+)}`)

// openAPI describes the endpoints from their Go types. Requests do not pass
// through huma, which would decode each body twice and could not stream one.
func (s *Server) openAPI() ([]byte, error) {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[any]())
	for named, described := range enums {
		schemas.RegisterTypeAlias(named, described)
	}
	document := &huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "Postlude", Version: "1", Description: "Times are Unix milliseconds. Ids in paths are percent-encoded."},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
	for _, e := range s.endpoints {
		document.AddOperation(e.operation(schemas))
	}
	for path, summary := range openRoutes {
		document.AddOperation(&huma.Operation{
			Method: http.MethodGet, Path: path, Summary: summary, OperationID: "get-" + strings.TrimSuffix(path[1:], ".json"),
			Security: []map[string][]string{{}}, Responses: map[string]*huma.Response{"200": {Description: "OK"}},
		})
	}
	for _, schema := range schemas.Map() {
		denyNull(schema)
	}
	schemas.Map()["Entry"].AdditionalProperties = true
	return document.MarshalJSON()
}

// openRoutes need no token.
var openRoutes = map[string]string{
	"/healthz":      "Ask whether the gateway runs",
	"/readyz":       "Ask whether the gateway can serve",
	"/openapi.json": "Read this document",
}

func (e endpoint) operation(schemas huma.Registry) *huma.Operation {
	content := func(mediaType string, t reflect.Type) map[string]*huma.MediaType {
		media := new(huma.MediaType)
		if t != nil {
			media.Schema = schemas.Schema(t, true, "")
		}
		return map[string]*huma.MediaType{cmp.Or(mediaType, jsonType): media}
	}
	method, path, _ := strings.Cut(e.pattern, " ")
	op := &huma.Operation{
		Method: method, Path: path, Summary: e.summary, Description: fmt.Sprintf("Roles: %s.", e.roles),
		OperationID: strings.ToLower(method) + strings.NewReplacer("/v1", "", "/", "-", "{", "by-", "}", "").Replace(path),
		Responses: map[string]*huma.Response{
			"200":     {Description: "OK", Content: content(e.answerType, e.answer)},
			"default": {Description: "A problem", Content: content(problemType, reflect.TypeFor[api.Error]())},
		},
	}
	if e.roles == nil {
		op.Description, op.Security = "", []map[string][]string{{}}
	}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		op.Parameters = append(op.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
	}
	if e.query != nil {
		names, fields := queryFields(e.query)
		for _, name := range names {
			op.Parameters = append(op.Parameters, &huma.Param{Name: name, In: "query", Schema: huma.SchemaFromField(schemas, fields[name], "")})
		}
	}
	if e.body != nil || e.bodyType != "" {
		op.RequestBody = &huma.RequestBody{Required: true, Content: content(e.bodyType, e.body)}
	}
	return op
}
