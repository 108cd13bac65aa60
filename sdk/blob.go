package sdk

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// Blobs is a plugin's store of bytes, each with metadata of type M. It streams
// both ways, and is safe for concurrent use.
type Blobs[M any] struct {
	client  *Client
	options api.BlobOptions
	claimID string
}

// OpenBlobs checks a store's options and returns its handle, without calling the gateway.
func OpenBlobs[M any](c *Client, options api.BlobOptions) (*Blobs[M], error) {
	options, err := options.Clean()
	if err == nil {
		err = c.remember(api.KindBlob, "", options.Namespace, options)
	}
	if err != nil {
		return nil, err
	}
	return &Blobs[M]{client: c, options: options}, nil
}

// WithClaim returns a view whose calls fail with STALE_CLAIM unless that lease is still held.
func (s *Blobs[M]) WithClaim(claimID string) *Blobs[M] {
	return &Blobs[M]{client: s.client, options: s.options, claimID: claimID}
}

func (s *Blobs[M]) body(c api.BlobCall) *api.BlobCall {
	c.Store, c.ClaimID = s.options, s.claimID
	return &c
}

func (s *Blobs[M]) send(ctx context.Context, method string, style callStyle, c api.BlobCall) (api.StateAnswer, error) {
	return stateMethod{api.KindBlob, method, style}.send(ctx, s.client, s.body(c))
}

// Register stores content, replacing any blob of that key. If content fails, nothing is stored.
func (s *Blobs[M]) Register(ctx context.Context, key string, content io.Reader, metadata M, options ...WriteOption) error {
	return errorOf(s.upload(ctx, "register", key, content, metadata, options))
}

// RegisterIfAbsent is Register unless the key is taken, even by an expired blob, and reports whether it stored.
func (s *Blobs[M]) RegisterIfAbsent(ctx context.Context, key string, content io.Reader, metadata M, options ...WriteOption) (bool, error) {
	return valueOf[bool](s.upload(ctx, "registerIfAbsent", key, content, metadata, options))
}

// upload waits for a gateway as other calls do, but only until content has been read from.
func (s *Blobs[M]) upload(ctx context.Context, method, key string, content io.Reader, metadata M, options []WriteOption) (answer api.StateAnswer, final error) {
	encoded, err := encodeStored(api.KindBlob, "register", metadata)
	if err != nil {
		return answer, err
	}
	line, err := encode(s.body(api.BlobCall{Key: key, Metadata: encoded, TTLMs: ttlOf(options)}))
	if err != nil {
		return answer, err
	}
	line = append(line, '\n')
	err = s.client.retry(ctx, false, func(gateway int) (err error) {
		lent := &loan{content: content}
		r := stateMethod{kind: api.KindBlob, name: method}.request(io.MultiReader(bytes.NewReader(line), lent)).slow()
		r.contentType = api.BlobStream
		answer, err = exchange[api.StateAnswer](ctx, s.client, gateway, r)
		if lent.recall(); lent.begun {
			final, err = cmp.Or(lent.err, err), nil
		}
		return err
	})
	return answer, cmp.Or(err, final)
}

// loan lends the caller's reader to the transport, which would go on reading after an early answer.
type loan struct {
	mu      sync.Mutex
	content io.Reader // nil once recalled
	begun   bool
	err     error
}

func (l *loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.content == nil {
		return 0, errUploadOver
	}
	n, err := l.content.Read(p)
	if l.begun = true; !errors.Is(err, io.EOF) {
		l.err = err
	}
	return n, err
}

func (l *loan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.content = nil
}

// Blob is a blob being read. If the transfer breaks, Read fails with io.ErrUnexpectedEOF.
type Blob[M any] struct {
	api.BlobInfo[M]
	io.Reader
	io.Closer
}

// Lookup opens a blob, which the caller must close. It returns nil for one that is missing or expired.
func (s *Blobs[M]) Lookup(ctx context.Context, key string) (*Blob[M], error) {
	body, err := s.client.open(ctx, stateMethod{api.KindBlob, "lookup", repeats}.request(s.body(api.BlobCall{Key: key})))
	if err != nil {
		return nil, err
	}
	stream := bufio.NewReader(body)
	var answer api.StateAnswer
	line, err := stream.ReadBytes('\n')
	if err = cmp.Or(err, json.Unmarshal(line, &answer)); err != nil {
		err = s.client.broken(ctx, s.client.current(), err)
	}
	info, found, err := optionalOf[api.BlobInfo[M]](answer, err)
	if !found {
		return nil, cmp.Or(err, body.Close())
	}
	return &Blob[M]{info, stream, body}, nil
}

// Entries describes the live blobs, least recently written first.
func (s *Blobs[M]) Entries(ctx context.Context) iter.Seq2[api.BlobInfo[M], error] {
	return statePages[api.BlobInfo[M]](func(page *api.Page) (api.StateAnswer, error) {
		return s.send(ctx, "entries", repeats|solo, api.BlobCall{Page: page})
	})
}

// Delete reports whether it removed a blob, expired or not.
func (s *Blobs[M]) Delete(ctx context.Context, key string) (bool, error) {
	return valueOf[bool](s.send(ctx, "delete", once, api.BlobCall{Key: key}))
}

// DeleteExpiredKey removes a blob if it has expired, and describes it.
func (s *Blobs[M]) DeleteExpiredKey(ctx context.Context, key string) (info api.BlobInfo[M], deleted bool, err error) {
	return optionalOf[api.BlobInfo[M]](s.send(ctx, "deleteExpiredKey", once, api.BlobCall{Key: key}))
}

// DeleteExpired removes the expired blobs. It describes those that went, even with an error.
func (s *Blobs[M]) DeleteExpired(ctx context.Context) (deleted []api.BlobInfo[M], _ error) {
	for info, err := range statePages[api.BlobInfo[M]](func(*api.Page) (api.StateAnswer, error) {
		return s.send(ctx, "deleteExpired", solo, api.BlobCall{})
	}) {
		if err != nil {
			return deleted, err
		}
		deleted = append(deleted, info)
	}
	return deleted, nil
}

// Clear deletes every blob.
func (s *Blobs[M]) Clear(ctx context.Context) error {
	return errorOf(s.send(ctx, "clear", solo, api.BlobCall{}))
}
