package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// An unknown member is refused: a misspelt filter or scope must not widen what a request does.
var strict = json.JoinOptions(api.Lenient, json.RejectUnknownMembers(true))

var byteOrderMark = []byte("\ufeff")

func tooLarge(what string, limit int64) error {
	return api.Errorf(api.CodeTooLarge, "%s is larger than %s, which is the limit", what, humanize.IBytes(uint64(limit)))
}

// limitedBody returns the body, which may not exceed a limit.
func (c *call) limitedBody(limit int64) (io.Reader, error) {
	if c.request.ContentLength > limit {
		return nil, tooLarge("the body", limit)
	}
	return http.MaxBytesReader(c.writer, c.request.Body, limit), nil
}

// readBody returns a body that is not streamed.
func (c *call) readBody() ([]byte, error) { return c.readBodyInto(new(bytes.Buffer)) }

func (c *call) readBodyInto(data *bytes.Buffer) ([]byte, error) {
	body, err := c.limitedBody(api.MaxBodyBytes)
	if err != nil {
		return nil, err
	}
	data.Grow(int(c.request.ContentLength) + bytes.MinRead)
	if _, err := data.ReadFrom(body); err != nil {
		return nil, explain(err)
	}
	if c.sends(api.Packed) {
		return data.Bytes(), nil
	}
	return bytes.TrimPrefix(data.Bytes(), byteOrderMark), nil
}

// discardBody reads the rest of a refused request, within reason. Closing the
// connection on a caller that is still sending would cost it the answer.
func (c *call) discardBody() {
	const most, patience = 4 * api.MaxBodyBytes, 2 * time.Second
	r, connection := c.request, http.NewResponseController(c.writer)
	if r.ContentLength == 0 || r.ContentLength > most || r.Header.Get("Expect") != "" || connection.SetReadDeadline(time.Now().Add(patience)) != nil {
		return
	}
	if _, err := io.CopyN(io.Discard, r.Body, most); errors.Is(err, io.EOF) {
		_ = connection.SetReadDeadline(time.Time{}) // it took the first
	}
}

// readJSON decodes the body. An empty one stands for {}.
func (c *call) readJSON(into any) error {
	body, err := c.readBody()
	if err != nil || len(body) == 0 {
		return err
	}
	return decode(body, into)
}

func decode(body []byte, into any) error { return explain(json.Unmarshal(body, into, strict)) }

// explain turns a failure to read a body into an error that names the cause in the caller's terms.
func explain(err error) error {
	if problem, ok := errors.AsType[*api.Error](err); ok {
		return problem
	} else if limit, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge("the body", limit.Limit)
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return api.Invalidf("the body is not valid JSON: %v, at byte %d", syntax.Err, syntax.ByteOffset)
	} else if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		where := "the body"
		if semantic.JSONPointer != "" {
			where = strings.ReplaceAll(string(semantic.JSONPointer[1:]), "/", ".")
		}
		if errors.Is(err, json.ErrUnknownName) {
			return api.Invalidf("%.200q is not a member that this route knows", where)
		}
		return api.Invalidf("%.200s must be %s", where, describeType(semantic.GoType))
	} else if err != nil {
		return api.Invalidf("the body could not be read: %v", err)
	}
	return nil
}

func describeType(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Slice:
		return "an array"
	}
	return "an object"
}

// queryFields returns the fields of a query type by their JSON names.
func queryFields(t reflect.Type) (names []string, fields map[string]reflect.StructField) {
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names, fields[name] = append(names, name), field
		}
	}
	return names, fields
}

// readQuery fills a struct of strings, integers and booleans from the query.
func (c *call) readQuery(into any) error {
	query, err := url.ParseQuery(c.request.URL.RawQuery)
	if err != nil {
		return api.Invalidf("the query is malformed: %v", err)
	} else if len(query) == 0 {
		return nil
	}
	target := reflect.ValueOf(into).Elem()
	names, fields := queryFields(target.Type())
	for name := range query {
		field, known := fields[name]
		if !known {
			return api.Invalidf("%.200q is not a query parameter of this route, which takes %s", name, names)
		}
		if setField(target.FieldByIndex(field.Index), query.Get(name)) != nil {
			return api.Invalidf("%s must be %s", name, describeType(field.Type))
		}
	}
	return nil
}

func setField(field reflect.Value, text string) error {
	switch field.Kind() {
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return setField(field.Elem(), text)
	case reflect.Bool:
		flag, err := strconv.ParseBool(text)
		field.SetBool(flag)
		return err
	case reflect.Int, reflect.Int64:
		number, err := strconv.ParseInt(text, 10, 64)
		field.SetInt(number)
		return err
	}
	field.SetString(text)
	return nil
}
