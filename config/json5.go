package config

import (
	"bytes"
	"errors"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/titanous/json5"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postlude-dev/postlude/api"
)

// plainManifest turns a manifest as it was saved into JSON with sorted members.
func plainManifest(data []byte) (jsontext.Value, error) {
	if err := checkSize("the manifest", data, maxManifestBytes); err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) {
		return nil, api.Invalidf("the manifest is not Unicode text: save it as UTF-8")
	}
	if depth := blankComments(text); depth > maxDepth {
		return nil, tooDeep("the manifest")
	}
	var document any
	if err := json5.Unmarshal(text, &document); err != nil {
		return nil, syntaxProblem(text, err)
	}
	if _, ok := document.(map[string]any); !ok {
		return nil, api.Invalidf(`the manifest is not an object: begin with {"id": "my-plugin"}`)
	}
	plain, err := json.Marshal(document, json.Deterministic(true))
	if misfit, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, api.Invalidf("%s is Infinity or NaN: use a finite number", fieldPath(misfit.JSONPointer.Tokens()))
	} else if err != nil {
		return nil, err
	}
	// Quoting can make it grow, and what is stored must be accepted again.
	return plain, checkSize("the manifest, as plain JSON,", plain, maxManifestBytes)
}

// lexeme finds strings, comments and brackets. One that is never closed runs
// to the end, which keeps the search linear.
var lexeme = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|//[^\r\n]*|/\*.*?(?:\*/|$)|[\[\]{}]`)

// blankComments overwrites comments with spaces, keeping line ends, and returns
// how deeply text nests. The JSON5 library has no depth limit, and ends a block
// comment at the first slash after any star, as in "/** see a/b */".
func blankComments(text []byte) (deepest int) {
	depth := 0
	for _, found := range lexeme.FindAll(text, -1) {
		switch found[0] {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth--
		case '/':
			if found[1] == '*' && !bytes.HasSuffix(found[2:], []byte("*/")) {
				found = found[1:] // the lone slash that remains is a syntax error
			}
			for i, c := range found {
				if c != '\n' {
					found[i] = ' '
				}
			}
		}
	}
	return deepest
}

func syntaxProblem(text []byte, err error) error {
	syntax, ok := errors.AsType[*json5.SyntaxError](err)
	if !ok {
		return api.Invalidf("the manifest is not valid JSON5: %.200s", err.Error())
	}
	before := text[:max(syntax.Offset-1, 0)]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return api.Invalidf("line %d, column %d: %v: correct the JSON5 there", line, column, err)
}
