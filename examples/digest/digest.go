package main

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// entry is one line of the transcript.
type entry struct {
	Role      string `json:"role"`
	Kind      string `json:"kind"`
	Text      string `json:"text"`
	Tool      string `json:"tool"`
	Inherited bool   `json:"inherited"`
}

type digest struct {
	asked string         // the first thing that the person said
	turns int            // how often the person spoke
	tools map[string]int // calls by name
}

// summarize holds one entry at a time, and only the start of its text.
func summarize(transcript io.Reader) (digest, error) {
	d := digest{tools: map[string]int{}}
	entries := json.NewDecoder(&clipper{from: transcript})
	for {
		var e entry
		switch err := entries.Decode(&e); {
		case errors.Is(err, io.EOF):
			return d, nil
		case err != nil:
			return d, err
		case e.Inherited: // counted in the session that this one was forked from
		case e.Kind == "toolCall":
			d.tools[e.Tool]++
		case e.Kind == "" && e.Role == "user":
			d.turns++
			if d.asked == "" {
				d.asked = strings.TrimSpace(e.Text)
			}
		}
	}
}

// clipBytes is more of any text than a digest shows.
const clipBytes = 2048

// clipper passes JSON through with its long strings cut short, since a single
// tool result can be hundreds of megabytes.
type clipper struct {
	from     io.Reader
	inString bool
	escaped  bool // the last byte was a backslash that began an escape
	digits   int  // those still to come of a \u escape
	length   int  // of the string so far
	dropping bool
}

func (c *clipper) Read(p []byte) (kept int, err error) {
	for kept == 0 && err == nil && len(p) > 0 {
		var n int
		n, err = c.from.Read(p)
		for _, b := range p[:n] {
			if c.keeps(b) {
				p[kept] = b
				kept++
			}
		}
	}
	return kept, err
}

func (c *clipper) keeps(b byte) bool {
	c.length++
	switch {
	case c.escaped:
		if c.escaped = false; b == 'u' {
			c.digits = 4
		}
	case c.digits > 0:
		c.digits--
	case b == '"':
		c.inString, c.length, c.dropping = !c.inString, 0, false
	case c.inString:
		c.escaped, c.dropping = b == '\\', c.length > clipBytes
	}
	return !c.dropping
}
