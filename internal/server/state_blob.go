package server

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/ledger"
)

// maxBlobCall holds the largest metadata, even with every character escaped.
const maxBlobCall = 1 << 20

// upload stores a blob, holding one chunk of it at a time.
func (s *stateServer) upload(c *call, method string) (api.StateAnswer, error) {
	request, content, err := s.admitUpload(c, method)
	if err == nil {
		request.Upload = s.dispatch.Store.NewUpload(c.ctx)
		defer request.Upload.Abandon()
		if _, err = io.Copy(request.Upload, io.LimitReader(content, request.Accepts+1)); err == nil {
			err = request.Upload.Finish()
		}
	}
	// A sender that is cut off may see the broken connection and never the reason.
	_, _ = io.CopyN(io.Discard, c.request.Body, api.MaxBlobBytes)
	if err != nil {
		return api.StateAnswer{}, err
	}
	answer, err := s.transact(c, request)
	return answer.StateAnswer, err
}

// admitUpload reads the line before a blob's bytes, so that a call which is bound to fail stores nothing.
func (s *stateServer) admitUpload(c *call, method string) (*kv.Call, io.Reader, error) {
	body := &io.LimitedReader{R: bodyReader{c.request.Body}, N: maxBlobCall}
	stream := bufio.NewReader(body)
	line, err := stream.ReadBytes('\n')
	if errors.Is(err, io.EOF) {
		err = api.KindBlob.Refusal("register", api.Invalidf("the body must be the call as one line of JSON, of at most 1 MiB, then a line feed, then the blob's bytes"))
	}
	if err != nil {
		return nil, nil, err
	}
	request, err := kv.Parse(api.KindBlob, method, bytes.TrimPrefix(line, byteOrderMark))
	if err != nil {
		return nil, nil, err
	}
	body.N = request.Accepts + 1
	_, err = ask(c, s.dispatch.View, func(l *ledger.Ledger) (kv.Owner, error) { return admitStateCall(l, c, request) })
	return request, stream, err
}

// bodyReader tells the sender's failures from the store's.
type bodyReader struct{ io.Reader }

func (r bodyReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		err = explain(err)
	}
	return n, err
}

func (s *stateServer) download(c *call) error {
	request, err := readStateCall(c, api.KindBlob, "lookup")
	if err != nil {
		return err
	}
	answer, err := s.transact(c, request)
	if err != nil || answer.Blob == nil {
		return c.answer(answer.StateAnswer, err)
	}
	content := s.dispatch.Store.Read(c.ctx, *answer.Blob)
	defer content.Close()
	line, err := json.Marshal(answer.StateAnswer)
	if err != nil {
		return err
	}
	_, err = io.Copy(c.stream(api.BlobStream), io.MultiReader(bytes.NewReader(append(line, '\n')), content))
	return err
}
