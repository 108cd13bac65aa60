package transcript

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// decoding forgives broken Unicode and repeated names, as the hosts do.
var decoding = json.JoinOptions(api.Lenient, jsontext.AllowDuplicateNames(true))

var errTooLong = fmt.Errorf("one JSON value is longer than %d MiB", maxLineBytes>>20)

// newDecoder returns a decoder of a stream that will not buffer without end.
func newDecoder(r io.Reader) *jsontext.Decoder {
	bounded := &boundedValues{r: r}
	bounded.dec = jsontext.NewDecoder(bounded, decoding)
	return bounded.dec
}

// boundedValues fails once its decoder has read a line's worth and got nowhere.
type boundedValues struct {
	r    io.Reader
	dec  *jsontext.Decoder
	read int64
}

func (b *boundedValues) Read(p []byte) (int, error) {
	if b.read-b.dec.InputOffset() > maxLineBytes {
		return 0, errTooLong
	}
	n, err := b.r.Read(p)
	b.read += int64(n)
	return n, err
}

// loose is a member whose type differs between hosts or their versions. It
// holds a string's text, any other value as compact JSON, and nothing for null.
type loose string

func (l *loose) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case 'n':
		return dec.SkipValue()
	case '"':
		quoted, err := dec.ReadValue()
		if err != nil {
			return err
		}
		// A token's String would copy the text twice, and it may be huge.
		text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)-len(`""`)), quoted) // it mends bad Unicode, which is all that is left to report
		*l = loose(unsafe.String(unsafe.SliceData(text), len(text)))
		return nil
	}
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	compact, err := jsontext.AppendFormat(nil, value, decoding)
	*l = loose(compact)
	return err
}

// millis reads RFC 3339 text or a Unix time in seconds or milliseconds, and
// gives 0 for anything else.
func (l loose) millis() int64 {
	if l == "" {
		return 0
	}
	if t, err := time.Parse(time.RFC3339, string(l)); err == nil {
		return max(t.UnixMilli(), 0)
	}
	// As seconds this is the year 5138, and as milliseconds 1973.
	const divide = 1e11
	switch n, _ := strconv.ParseFloat(string(l), 64); {
	case n > 0 && n < divide:
		return int64(n * 1000)
	case n >= divide && n < divide*1000:
		return int64(n)
	}
	return 0
}

// into decodes a JSON object held in l into v, and reports whether it could.
func (l loose) into(v any) bool {
	return strings.HasPrefix(string(l), "{") && json.Unmarshal([]byte(l), v, decoding) == nil
}

// set is a fixed set of names.
type set map[string]bool

func setOf(names string) set {
	s := set{}
	for name := range strings.FieldsSeq(names) {
		s[name] = true
	}
	return s
}

// eachElement calls visit to read each element or member of the array or object that comes next.
func eachElement(dec *jsontext.Decoder, visit func() error) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for kind := dec.PeekKind(); kind != ']' && kind != '}' && kind != 0; kind = dec.PeekKind() {
		if err := visit(); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}
