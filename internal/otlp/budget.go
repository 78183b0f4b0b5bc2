package otlp

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// The receiver holds at most: a chunk and a window for each of maxRequests, sharedChunks,
// one request as it was sent, and one uncompressed with its decompressor.
const (
	maxRequests  = 256
	chunkBytes   = 32 << 10
	windowBytes  = 64 << 10
	sharedChunks = 16 << 20 / chunkBytes

	// maxWait is how long a request waits for memory before its sender is told to retry.
	maxWait = 5 * time.Second
	// A sender has maxStall for each chunk, and maxReadTime for all.
	maxStall    = 3 * time.Second
	maxReadTime = 30 * time.Second
)

// ConfigureHTTP bounds what a server buffers for requests that wait.
func ConfigureHTTP(server *http.Server) {
	const streams = 32
	server.MaxHeaderBytes = 16 << 10
	// Waiting streams must not use up the window of the connection that they share.
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: streams, MaxReadFrameSize: 16 << 10, WriteByteTimeout: server.WriteTimeout,
		MaxReceiveBufferPerStream: windowBytes, MaxReceiveBufferPerConnection: (streams + 1) * windowBytes,
	}
}

type chunk [chunkBytes]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// A budget is the memory for requests as they were sent. It is taken as bytes arrive, so a stalled sender holds only what it has sent.
type budget struct {
	requests, shared chan struct{}
	// reserve lets one request finish when shared is used up, or all could wait for each other.
	reserve chan struct{}
}

func newBudget() *budget {
	return &budget{make(chan struct{}, maxRequests), make(chan struct{}, sharedChunks), make(chan struct{}, 1)}
}

// A bufferedBody is a request's bytes, and what it has taken of the budget.
type bufferedBody struct {
	chunks []*chunk
	size   int
	taken  []chan struct{}
}

// read takes in a body. The caller releases the result, even after an error.
func (b *budget) read(w http.ResponseWriter, request *http.Request, body io.Reader) (*bufferedBody, error) {
	buffered, control, giveUp := new(bufferedBody), http.NewResponseController(w), time.Now().Add(maxReadTime)
	select {
	case b.requests <- struct{}{}:
		buffered.taken = append(buffered.taken, b.requests)
	default:
		return buffered, errBusy
	}
	for hasReserve := false; ; {
		if len(buffered.chunks) > 0 && !hasReserve {
			from := b.take(request)
			if from == nil {
				return buffered, errBusy
			}
			buffered.taken, hasReserve = append(buffered.taken, from), from == b.reserve
		}
		next := chunks.Get().(*chunk)
		buffered.chunks = append(buffered.chunks, next)
		_ = control.SetReadDeadline(time.Now().Add(min(maxStall, time.Until(giveUp))))
		n, err := fill(next[:], body)
		buffered.size += n
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return buffered, errStalled
		case err != nil && !errors.Is(err, io.EOF):
			return buffered, err
		}
		// The time spent waiting for memory is not the sender's.
		if _ = control.SetReadDeadline(time.Time{}); err != nil {
			return buffered, nil
		}
	}
}

// fill is io.ReadFull that tells the end of a body from a body cut short.
func fill(buffer []byte, from io.Reader) (filled int, err error) {
	for n := 0; filled < len(buffer) && err == nil; filled += n {
		n, err = from.Read(buffer[filled:])
	}
	return filled, err
}

// take waits for one more chunk, and returns where it came from, or nil.
func (b *budget) take(request *http.Request) chan struct{} {
	select {
	case b.shared <- struct{}{}:
		return b.shared
	default:
	}
	select {
	case b.shared <- struct{}{}:
		return b.shared
	case b.reserve <- struct{}{}:
		return b.reserve
	case <-time.After(maxWait):
	case <-request.Context().Done():
	}
	return nil
}

func (h *bufferedBody) reader() io.Reader {
	parts := make(net.Buffers, len(h.chunks))
	for n, c := range h.chunks {
		parts[n] = c[:min(chunkBytes, h.size-n*chunkBytes)]
	}
	return &parts
}

// release is safe to call twice.
func (h *bufferedBody) release() {
	for _, c := range h.chunks {
		chunks.Put(c)
	}
	for _, from := range h.taken {
		<-from
	}
	*h = bufferedBody{}
}
