// Package config reads what people write for a gateway: plugin manifests, the
// runtime configuration and the data directory. Bad input gives an *api.Error
// that names the field and the fix.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// maxDepth is how deeply any document may nest.
const maxDepth = 64

func checkSize(what string, data []byte, limit int) error {
	if len(data) > limit {
		return api.Errorf(api.CodeTooLarge, "%s is larger than %d KiB: shorten it", what, limit>>10)
	}
	return nil
}

func tooDeep(what string) error {
	return api.Errorf(api.CodeTooLarge, "%s nests deeper than %d levels: flatten it", what, maxDepth)
}

// within says where a problem was found, and keeps its code.
func within(place string, err error) error {
	if problem, ok := errors.AsType[*api.Error](err); ok {
		return api.Errorf(problem.Code, "%s: %s", place, problem.Detail)
	}
	return api.Invalidf("%s: %v", place, err)
}

// decode fills target from valid JSON and refuses members that it has no field for.
func decode(document jsontext.Value, target any) error {
	err := json.Unmarshal(document, target, json.RejectUnknownMembers(true), refuseNullInLists)
	misfit, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	field := fieldPath(misfit.JSONPointer.Tokens())
	if errors.Is(err, json.ErrUnknownName) {
		return api.Invalidf("%s is not a known field: use one of %s", field, fieldNames(misfit.GoType))
	}
	return api.Invalidf("%s is %s: use %s", field, describeMisfit(misfit), describeType(misfit.GoType))
}

// A null would otherwise become "", and so grant the main lane.
var refuseNullInLists = json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, _ *string) error {
	if parent, _ := in.StackIndex(in.StackDepth()); parent == '[' && in.PeekKind() == 'n' {
		return &json.SemanticError{JSONKind: 'n', GoType: reflect.TypeFor[string]()}
	}
	return errors.ErrUnsupported
}))

// fieldPath spells a place as people write it: sessionConsumers[0].effectKind.
func fieldPath(tokens iter.Seq[string]) string {
	var path strings.Builder
	for token := range tokens {
		if _, err := strconv.ParseUint(token, 10, 32); err == nil {
			fmt.Fprintf(&path, "[%s]", token)
		} else if quoted := quote(token); token == "" || quoted != `"`+token+`"` || strings.ContainsAny(token, ". []") {
			fmt.Fprintf(&path, "[%s]", quoted)
		} else {
			path.WriteString("." + token)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// quote makes a user's text short and safe to print.
func quote(text string) string {
	const shown = 80
	if len([]rune(text)) > shown {
		return fmt.Sprintf("%.*q...", shown, text)
	}
	return strconv.Quote(text)
}

func fieldNames(object reflect.Type) string {
	var names []string
	for field := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// describeMisfit shows a number, but no text: that may be a misplaced secret.
func describeMisfit(misfit *json.SemanticError) string {
	if misfit.JSONKind == '0' && len(misfit.JSONValue) > 0 {
		return fmt.Sprintf("%.40s", []byte(misfit.JSONValue))
	}
	return map[jsontext.Kind]string{
		'n': "null", 't': "true", 'f': "false", '"': "a string", '0': "a number", '[': "a list", '{': "an object",
	}[misfit.JSONKind]
}

func describeType(want reflect.Type) string {
	switch want.Kind() {
	case reflect.String:
		return "a string in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return fmt.Sprintf("a whole number in digits, at most %d", int64(api.MaxDurationMs))
	case reflect.Slice:
		return "a list in [ ], even for one item"
	default:
		return "an object in { }"
	}
}

// maxNumberDigits bounds a number's length and exponent, since a schema is
// checked in exact arithmetic and 1e999999 would stall that.
const maxNumberDigits = 400

// checkJSON holds a plain JSON value to the limits on size, depth and numbers.
func checkJSON(what string, value []byte, limit int) error {
	if err := checkSize(what, value, limit); err != nil {
		return err
	}
	in := jsontext.NewDecoder(bytes.NewReader(value))
	for more := true; more; more = in.StackDepth() > 0 {
		token, err := in.ReadToken()
		switch {
		case err != nil:
			return api.Invalidf("%s is not valid JSON: %s", what, strings.TrimPrefix(err.Error(), "jsontext: "))
		case in.StackDepth() > maxDepth:
			return tooDeep(what)
		case token.Kind() == '0' && isHuge(token.String()):
			return api.Errorf(api.CodeTooLarge, "%s has a number of over %d digits at %s: write it as a string",
				what, maxNumberDigits, fieldPath(in.StackPointer().Tokens()))
		}
	}
	if len(bytes.Trim(value[in.InputOffset():], " \t\r\n")) > 0 {
		return api.Invalidf("%s goes on after its JSON value ends: remove the rest", what)
	}
	return nil
}

func isHuge(number string) bool {
	digits, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	shift, _ := strconv.Atoi(exponent) // 0 if there is none, and clamped if it overflows
	return len(digits) > maxNumberDigits || shift > maxNumberDigits || shift < -maxNumberDigits
}
