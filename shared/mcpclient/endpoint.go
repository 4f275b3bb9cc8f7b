// Package mcpclient calls servers of the Model Context Protocol over streamable HTTP.
package mcpclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/resource"
)

// MaxReplyBytes bounds one answer of a server.
const MaxReplyBytes = 16 << 20

// Endpoint is an McpServer with its secrets looked up.
type Endpoint struct {
	server  api.McpServer
	header  http.Header
	secrets []string
}

// Resolve finds the values of a server's headers. Their Secrets are beside it, whoever uses it.
func Resolve(
	ctx context.Context, store *resource.Store, lookup resource.Lookup, server api.McpServer,
) (Endpoint, error) {
	endpoint := Endpoint{server: server, header: http.Header{}}
	for _, header := range server.Spec.Headers {
		var secret string
		if header.ValueFrom != nil {
			value, err := store.SecretValue(ctx, lookup, server.Metadata.Namespace, *header.ValueFrom)
			if err != nil {
				return Endpoint{}, err
			}
			// A key pasted from a file usually brings its line ending along.
			secret = strings.TrimSpace(value)
			endpoint.secrets = append(endpoint.secrets, secret)
		}
		endpoint.header.Add(header.Name, header.Value+secret)
	}
	return endpoint, nil
}

// trip is what became of the requests of one call. The protocol's library keeps that to itself.
type trip struct {
	// connected means that the server may have got a request, and status is its last answer to one.
	connected atomic.Bool
	status    atomic.Int64
	// hadSession means that this request named a session.
	hadSession atomic.Bool
	tooLarge   atomic.Bool
	// body is that of the last response, which may be to a request that resumes a stream.
	body atomic.Pointer[bodyCopy]
}

// bodyCopy is what has been read of a response. The library reads in a goroutine of its own.
type bodyCopy struct {
	mu   sync.Mutex
	read []byte
}

func (b *bodyCopy) add(more []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.read = append(b.read, more...)
}

func (b *bodyCopy) bytes() []byte {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.read
}

type tripKey struct{}

func newTrip(ctx context.Context) (context.Context, *trip) {
	observed := new(trip)
	return context.WithValue(ctx, tripKey{}, observed), observed
}

// sessionIsGone knows the protocol's 404, and the 400 with which the reference servers say the same.
func (t *trip) sessionIsGone() bool {
	status := t.status.Load()
	return t.hadSession.Load() && (status == http.StatusNotFound || status == http.StatusBadRequest)
}

// hadNoEffect reports whether the server never got the call, or turned it away.
func (t *trip) hadNoEffect() bool { return !t.connected.Load() || t.status.Load()/100 == 4 }

// transport adds an Endpoint's headers, bounds the answers, and fills in the trip.
type transport struct {
	next   http.RoundTripper
	header http.Header
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	call, traced := request.Context().Value(tripKey{}).(*trip)
	observed := call
	if !traced || request.Method != http.MethodPost {
		observed = new(trip)
	}
	request = request.Clone(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { observed.connected.Store(true) },
	}))
	for name, values := range t.header {
		request.Header[name] = values
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	observed.status.CompareAndSwap(0, int64(response.StatusCode))
	observed.hadSession.Store(request.Header.Get("Mcp-Session-Id") != "")
	body := boundedBody{http.MaxBytesReader(nil, response.Body, MaxReplyBytes), observed, new(bodyCopy)}
	// What acknowledges a notification, or an answer to a request of the server's, has no result.
	if response.Body = body; traced && response.StatusCode == http.StatusOK {
		call.body.Store(body.copied)
	}
	return response, nil
}

type boundedBody struct {
	io.ReadCloser
	of     *trip
	copied *bodyCopy
}

func (b boundedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.copied.add(buffer[:n])
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		b.of.tooLarge.Store(true)
	}
	return n, err
}
