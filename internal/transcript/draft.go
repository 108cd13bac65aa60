package transcript

import (
	"bufio"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// maxHeldBytes is how much of a list is kept in memory until its end.
const maxHeldBytes = 4 << 20

// draft is a list of messages that has been read but not given out. A short
// list is held; a long one is only hashed, and then read a second time.
type draft struct {
	format      Format
	parser      *parser
	fingerprint fingerprint
	held        []api.Entry
	size        int

	// each goes through the list's messages, given the text from start to end.
	each       func(text *bufio.Reader, visit func([]byte) error) error
	start, end int64

	header api.SessionHeader
	rowID  string // the id that a data set gave the session
	system string // instructions given beside the list
}

func newDraft(format Format) *draft {
	return &draft{format: format, parser: newListParser(format), fingerprint: newFingerprint()}
}

func newListParser(format Format) *parser {
	record := addMessage
	switch format {
	case FormatShareGPT:
		record = addShareGPTTurn
	case FormatPostlude:
		record = addEntry
	}
	return newParser(record)
}

// take reads the list's next message.
func (d *draft) take(message []byte) error {
	entries := d.parser.parse(message)
	d.fingerprint.add(entries)
	if d.size += len(message); d.size > maxHeldBytes {
		d.held = nil
	} else {
		d.held = append(d.held, entries...)
	}
	return nil
}

// describe takes the header from the members beside the list, and reports
// whether it could. Without its lane and scopes a session must not be sent.
func (d *draft) describe(members map[string]jsontext.Value) bool {
	if d.format != FormatPostlude {
		// Data sets use these names for things of their own.
		delete(members, "kind")
		delete(members, "outcome")
	}
	var object struct {
		api.SessionHeader
		ID     loose   `json:"id"`
		System content `json:"system"`
	}
	data, err := json.Marshal(members, decoding)
	if err != nil || json.Unmarshal(data, &object, decoding) != nil {
		return false
	}
	d.header, d.system = object.SessionHeader, object.System.text()
	// A number is a row's place in its own file, which other files have too.
	if strings.Trim(string(object.ID), "0123456789") != "" {
		d.rowID = string(object.ID)
	}
	return true
}

// opening is what comes before the list's own entries.
func (d *draft) opening() []api.Entry {
	var b builder
	b.add(api.RoleSystem, api.KindInjected, d.system)
	return b.flush()
}

// replay passes the list's entries to put.
func (d *draft) replay(reread func(start, end int64) (*bufio.Reader, error), put func([]api.Entry) error) error {
	if d.size <= maxHeldBytes {
		return put(d.held)
	}
	text, err := reread(d.start, d.end)
	if err != nil {
		return err
	}
	again := newListParser(d.format)
	return d.each(text, func(message []byte) error { return put(again.parse(message)) })
}
