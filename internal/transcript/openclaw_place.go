package transcript

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

const (
	// OpenClaw leaves its marks in the first records of a session.
	markedBytes  = 256 << 10
	maxAncestors = 32
)

var (
	agentFolder   = regexp.MustCompile(`/agents/([^/]+)/(?:sessions|agent)/`)
	piName        = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d-]+Z_`)
	openClawMarks = []string{"openclaw", `"delivery-mirror"`, `"model-snapshot"`, "(untrusted metadata)"}
)

// Place is whose chat an OpenClaw session was. Its records do not say.
type Place struct {
	Key      string `json:"key"`
	Lane     string `json:"lane,omitzero"`
	ParentID string `json:"parent,omitzero"`
}

// lineage is what OpenClaw knows of its session keys.
type lineage map[string]keyFacts

type keyFacts struct {
	sessionID string // the current one
	parentKey string // that spawned it, or that it was forked from
}

// place gives a session that has no peer of its own the lane of the chat that it came from.
func (l lineage) place(key, parentKey string) Place {
	p := Place{Key: key, Lane: lanes.Unknown}
	if parentKey != "" {
		p.ParentID = l[parentKey].sessionID
	}
	for range maxAncestors {
		lane := lanes.FromKey(key)
		if key == "" || lane == lanes.Main && parentKey == "" && lanes.KindOf(key) == api.SessionSubagent {
			break
		}
		if lane != lanes.Main || parentKey == "" {
			p.Lane = lane
			break
		}
		key, parentKey = parentKey, l[parentKey].parentKey
	}
	return p
}

func (p Place) describe(h *api.SessionHeader) {
	h.SessionKey, h.ParentID = p.Key, cmp.Or(h.ParentID, p.ParentID)
	h.AgentID, h.Kind = cmp.Or(lanes.AgentOf(p.Key), h.AgentID), cmp.Or(lanes.KindOf(p.Key), h.Kind)
	if p.Lane != lanes.FromKey(p.Key) {
		h.LaneID = &p.Lane
	}
}

// placeOpenClaw completes a header with what only the file's surroundings know.
func (f *File) placeOpenClaw(h *api.SessionHeader) {
	// The index lies beside the file itself, not beside a link to it.
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		path = f.path
	}
	if folder := agentFolder.FindStringSubmatch(filepath.ToSlash(path)); folder != nil {
		h.AgentID = folder[1]
	}
	if f.part != nil {
		f.opener.placeOf(h.SessionID).describe(h)
		return
	}
	index := f.opener.loadIndex(filepath.Join(filepath.Dir(path), indexName))
	place := f.opener.placeOf(h.SessionID)
	if place.Key == "" {
		place = cmp.Or(index.byStem[stem(path)], place)
	}
	if place.Key != "" || index.exists || h.AgentID != "" || h.Kind != "" || f.seemsOpenClaw(path, h.SessionID) {
		place.describe(h)
	}
}

// placeGuest hides the log of another host that OpenClaw ran for one of its chats.
func (f *File) placeGuest(h *api.SessionHeader) {
	if _, below, ok := strings.Cut(filepath.ToSlash(f.path), "/.openclaw"); ok && agentFolder.MatchString(below) {
		h.LaneID = new(lanes.Unknown)
	}
}

// seemsOpenClaw tells a stray OpenClaw session, which may be a private chat,
// from one of pi's. Any one sign is enough.
func (f *File) seemsOpenClaw(path, id string) bool {
	if piName.MatchString(filepath.Base(path)) && !strings.Contains(path, ".openclaw") {
		return false
	}
	// pi makes ids of version 7.
	if ArchivedAt(path) != "" || isUUIDVersion(id, '4') || strings.Contains(strings.ToLower(path), "openclaw") {
		return true
	}
	head, err := io.ReadAll(io.LimitReader(f.text(), markedBytes))
	return err != nil || slices.ContainsFunc(openClawMarks, func(mark string) bool { return bytes.Contains(head, []byte(mark)) })
}
