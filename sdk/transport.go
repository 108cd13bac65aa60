package sdk

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

// ErrUnreachable is wrapped by the error of a call that found no gateway to
// connect to. Its code is UNAVAILABLE.
var ErrUnreachable = errors.New("no gateway can be reached")

// linkError is a failure of the connection, put in the gateway's terms.
type linkError struct {
	problem *api.Error
	causes  []error
}

func (e *linkError) Error() string   { return e.problem.Error() }
func (e *linkError) Unwrap() []error { return append([]error{e.problem}, e.causes...) }

var answerBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

const maxPooledBytes = 4 << 20

// exchange sends a request to one gateway, once, and decodes its answer.
func exchange[Answer any](ctx context.Context, c *Client, gateway int, r request) (answer Answer, err error) {
	if r.timeout != noTimeout {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cmp.Or(r.timeout, answerTimeout), errNoAnswer)
		defer cancel()
	}
	body, err := c.send(ctx, gateway, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()

	buffer := answerBuffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Reset(); buffer.Cap() <= maxPooledBytes {
			answerBuffers.Put(buffer)
		}
	}()
	if _, err := buffer.ReadFrom(body); err != nil {
		return answer, c.broken(ctx, gateway, err)
	}
	if r.accept != "" {
		err = pack.Decode(buffer.Bytes(), any(&answer).(pack.Row))
	} else {
		err = json.Unmarshal(buffer.Bytes(), &answer, api.Lenient)
	}
	if err != nil {
		return answer, api.Errorf(api.CodeInternal, "%s did not answer as a Postlude gateway does: %v", c.urls[gateway], err)
	}
	return answer, nil
}

var errNoAnswer = errors.New("no answer came in time")

// open sends a request, with retries, and returns its answer as a stream,
// which no timeout bounds.
func (c *Client) open(ctx context.Context, r request) (body io.ReadCloser, err error) {
	err = c.retry(ctx, r.repeatable, func(gateway int) (err error) {
		body, err = c.send(ctx, gateway, r)
		return err
	})
	return body, err
}

// send returns the body of a successful answer. It uses the transport
// directly, so that no redirect is followed and the token goes nowhere else.
func (c *Client) send(ctx context.Context, gateway int, r request) (io.ReadCloser, error) {
	outgoing, err := c.compose(ctx, gateway, r)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(outgoing)
	if err != nil {
		return nil, c.broken(ctx, gateway, err)
	}
	if response.Header.Get(api.ForwardedHeader) != "" {
		c.seekWriter()
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	problem := c.refusal(gateway, response)
	if transient(problem) {
		c.passOver(gateway)
	}
	return nil, problem
}

func (c *Client) compose(ctx context.Context, gateway int, r request) (*http.Request, error) {
	if strings.ContainsFunc(c.token, unicode.IsControl) {
		return nil, api.Errorf(api.CodeUnauthenticated, "the token holds a line break or a control character: give the token alone")
	}
	target, err := r.target()
	if err != nil {
		return nil, err
	}
	var body io.Reader
	switch content := r.body.(type) {
	case nil:
	case io.Reader:
		body = content
	case []byte:
		body = bytes.NewReader(content)
	default:
		encoded, err := encode(content)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, c.urls[gateway]+target, body)
	if err != nil {
		return nil, api.Invalidf("%v", err)
	}
	if body != nil {
		outgoing.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
	}
	if _, streamed := r.body.(io.Reader); streamed {
		// It can be read only once, so it waits for a gateway that will take it.
		outgoing.Header.Set("Expect", "100-continue")
	}
	if r.accept != "" {
		outgoing.Header.Set("Accept", r.accept)
	}
	if c.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.token)
	}
	return outgoing, nil
}

// broken says what a failed connection means for the call.
func (c *Client) broken(ctx context.Context, gateway int, err error) error {
	if ctx.Err() != nil && !errors.Is(context.Cause(ctx), errNoAnswer) {
		return ctx.Err()
	}
	c.passOver(gateway)
	address := c.urls[gateway]
	if failed, ok := errors.AsType[*net.OpError](err); ok && (failed.Op == "dial" || failed.Op == "proxyconnect") {
		return &linkError{api.Errorf(api.CodeUnavailable, "no gateway answers at %s: %v", address, failed.Err), []error{ErrUnreachable, err}}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if _, plain := errors.AsType[tls.RecordHeaderError](err); untrusted || plain {
		return &linkError{api.Invalidf("no secure connection to %s can be made: %v", address, err), []error{err}}
	}
	return &linkError{api.Errorf(api.CodeOutcomeUnknown, "the connection to %s failed: %v", address, err), []error{err}}
}

// refusal reads the gateway's problem, or makes one of what a proxy answered.
func (c *Client) refusal(gateway int, response *http.Response) *api.Error {
	var problem api.Error
	if json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &problem, api.Lenient) == nil && problem.Code != "" {
		return &problem
	}
	code, status := api.CodeInvalidInput, response.StatusCode
	switch {
	case status == http.StatusServiceUnavailable, status == http.StatusTooManyRequests:
		code = api.CodeUnavailable
	case status >= http.StatusInternalServerError:
		code = api.CodeOutcomeUnknown
	}
	return api.NewError(status, code, c.urls[gateway]+" answered "+strings.ToLower(cmp.Or(http.StatusText(status), "with an unknown status"))+
		", which is not a Postlude gateway's answer: check the URL, and any proxy before it")
}
