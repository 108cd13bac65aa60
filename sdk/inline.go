package sdk

import (
	"github.com/go-json-experiment/json"
	"github.com/valyala/fastjson"

	"github.com/postlude-dev/postlude/api"
)

var entryParsers fastjson.ParserPool

// inlineEntries decodes the entries that came with a claim. They are mostly
// text that the gateway has checked, which fastjson reads several times faster.
// Members that a host added need the general decoder.
func inlineEntries(array []byte) ([]api.Entry, error) {
	parser := entryParsers.Get()
	defer entryParsers.Put(parser)
	parsed, err := parser.ParseBytes(array)
	items, plain := parsed.GetArray(), err == nil
	entries := make([]api.Entry, len(items))
	for i, item := range items {
		item.GetObject().Visit(func(name []byte, value *fastjson.Value) { plain = plain && setMember(&entries[i], name, value) })
	}
	if !plain {
		return inline[api.Entry](array)
	}
	return entries, nil
}

func setMember(e *api.Entry, name []byte, value *fastjson.Value) (known bool) {
	switch text := string(value.GetStringBytes()); string(name) {
	case "seq":
		e.Seq = value.GetInt()
	case "role":
		e.Role = api.Role(text)
	case "kind":
		e.Kind = api.EntryKind(text)
	case "text":
		e.Text = text
	case "timestamp":
		e.Timestamp = value.GetInt64()
	case "tool":
		e.Tool = text
	case "toolCallId":
		e.ToolCallID = text
	case "isError":
		e.IsError = value.GetBool()
	case "model":
		e.Model = text
	case "inherited":
		e.Inherited = value.GetBool()
	default:
		return false
	}
	return true
}

func inline[Entry any](array []byte) (entries []Entry, err error) {
	if err := json.Unmarshal(array, &entries, api.Lenient); err != nil {
		return nil, api.Errorf(api.CodeInternal, "the entries that came with the claim cannot be read: %v", err)
	}
	return entries, nil
}
