package server

import (
	"bytes"
	"net/http"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/dispatch"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/pack"
)

// keepAlive is the longest that a stream stays silent.
const keepAlive = 15 * time.Second

func (s *Server) claimRoutes() {
	s.handle(endpoint{
		pattern: "POST /v1/claims", roles: plugins, summary: "Lease claims",
		body: reflect.TypeFor[api.ClaimRequest](), answer: reflect.TypeFor[api.Claims](),
	}, s.claim)
	route(s, "POST /v1/claims/{id}/ack", plugins, "End a lease", updating(s, func(l *ledger.Ledger, c *call, ack *api.Ack) (api.Acked, error) {
		return l.Ack(c.token.Plugin, c.id(), ack)
	}))
	batchRoute[api.ClaimAck](s, "POST /v1/batch/acks", plugins, "End many leases", prepareAck)
	route(s, "POST /v1/claims/{id}/renew", plugins, "Renew a lease", updating(s, func(l *ledger.Ledger, c *call, renewal *api.Renewal) (api.Renewed, error) {
		return l.Renew(c.token.Plugin, c.id(), *renewal)
	}))
	s.transcriptRoute("GET /v1/claims/{id}/transcript", plugins, "Read a claim's entries", func(l *ledger.Ledger, c *call, fromSeq int) ([]ledger.Span, error) {
		return l.ClaimTranscript(c.token.Plugin, c.id(), fromSeq)
	})
	s.handle(endpoint{
		pattern: "GET /v1/notices", roles: plugins, summary: "Be told when there is work to claim",
		query: reflect.TypeFor[api.NoticeQuery](), answer: reflect.TypeFor[api.Notice](), answerType: api.JSONLines,
	}, s.streamNotices)
}

func (s *Server) claim(c *call) error {
	var request api.ClaimRequest
	if err := c.readJSON(&request); err != nil {
		return err
	}
	parcels, err := s.dispatch.Claim(c.ctx, c.token.Plugin, &request)
	if err != nil {
		return err
	}
	if c.request.Header.Get("Accept") != api.Packed {
		return c.answerWith(jsonType, func(body *bytes.Buffer) error { return writeClaims(body, parcels) })
	}
	return c.answerWith(api.Packed, func(body *bytes.Buffer) error {
		body.Grow(packedSize(parcels))
		row := pack.RowFunc(func(codec *pack.Codec) { api.Parcels(codec, &parcels, pack.Bytes) })
		*body = *bytes.NewBuffer(new(pack.Codec).Append(body.Bytes(), row))
		return nil
	})
}

// packedSize is about the size of a packed answer.
func packedSize(parcels []dispatch.Parcel) (size int) {
	const usualClaim, framing = 256, 3
	for _, parcel := range parcels {
		size += usualClaim
		for _, entry := range parcel.Entries {
			size += len(entry) + framing
		}
	}
	return size
}

// writeClaims writes the JSON of api.Claims.
func writeClaims(body *bytes.Buffer, parcels []dispatch.Parcel) error {
	type claim struct {
		*api.Claim
		Entries []api.Entry `json:"entries,omitzero"`
	}
	claims := make([]claim, len(parcels))
	for i, parcel := range parcels {
		if claims[i].Claim = &parcels[i].Claim; parcel.Inline {
			claims[i].Entries = make([]api.Entry, len(parcel.Entries))
		}
		for j, packed := range parcel.Entries {
			if err := pack.Decode(packed, &claims[i].Entries[j]); err != nil {
				return err
			}
		}
	}
	defer body.WriteByte('\n')
	return json.MarshalWrite(body, map[string][]claim{"claims": claims}, api.Lenient)
}

// prepareAck takes a bare claim id as an ack of the kind processed.
func prepareAck(c *call, body jsontext.Value) (_ step[api.Acked], _ func(), err error) {
	var ack api.ClaimAck
	if body.Kind() == '"' {
		ack.Kind, err = api.AckProcessed, decode(body, &ack.ClaimID)
	} else {
		err = decode(body, &ack)
	}
	return func(l *ledger.Ledger) (api.Acked, error) { return l.Ack(c.token.Plugin, ack.ClaimID, &ack.Ack) }, nil, err
}

func (s *Server) streamNotices(c *call) error {
	var query api.NoticeQuery
	if err := c.readQuery(&query); err != nil {
		return err
	}
	return s.dispatch.Notices(c.ctx, c.token.Plugin, query.EffectKind, keepAlive, func(notices []api.Notice) error {
		return sendLines(c, notices)
	})
}

// sendLines sends items as JSON lines at once, or a blank line if there is none.
func sendLines[T any](c *call, items []T) error {
	lines := make([][]byte, len(items))
	for i, item := range items {
		var err error
		if lines[i], err = json.Marshal(item, api.Lenient); err != nil {
			return err
		}
	}
	if _, err := c.stream(api.JSONLines).Write(append(bytes.Join(lines, []byte{'\n'}), '\n')); err != nil {
		return err
	}
	if http.NewResponseController(c.writer).Flush() != nil {
		return errHungUp
	}
	return nil
}
