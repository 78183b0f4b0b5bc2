// Package otlp receives spans over OTLP/HTTP and OTLP/gRPC in bounded memory, and feeds them to a ranking.
// It reads only the fields that the ranking needs, where they lie in the request.
package otlp

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"
	"unsafe"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgflatline/pgflatline/internal/spans"
)

// DefaultMaxBytes bounds a request after decompression.
const DefaultMaxBytes = 16 << 20

// bufferedSpans is the Collector's default batch size.
const bufferedSpans = 8192

const serviceName = "service.name"

// A format yields a request's database spans, which point into the body. Its errors quote nothing, since a request holds literals.
type format func(body []byte, yield func(*spans.Span)) error

// text does not copy. spans.AddBatch copies the little that it keeps.
func text(content []byte) string { return unsafe.String(unsafe.SliceData(content), len(content)) }

// A Receiver serves both transports. It is safe for concurrent use.
type Receiver struct {
	Ranker *spans.Ranker
	// Refused counts the refused requests by reason.
	Refused *prometheus.CounterVec

	maxBytes int
	budget   *budget
	// decoding is held by the one request that is in memory uncompressed.
	decoding chan struct{}
	buffers  sync.Pool
	spans    []spans.Span
}

// NewReceiver refuses requests of more than maxBytes.
func NewReceiver(ranker *spans.Ranker, maxBytes int) *Receiver {
	return &Receiver{
		Ranker: ranker, Refused: newRefusedCounter(), maxBytes: maxBytes, budget: newBudget(), decoding: make(chan struct{}, 1),
		spans: make([]spans.Span, bufferedSpans), buffers: sync.Pool{New: func() any { return new(bytes.Buffer) }},
	}
}

// receive counts all of a request's spans, or none. length is that of the body, or -1 if it is not known.
func (r *Receiver) receive(w http.ResponseWriter, request *http.Request, length int64, encoding string, read format) error {
	decompress, known := decompressors[encoding]
	if !known {
		return errEncoding
	}
	if length > int64(r.maxBytes) {
		return errTooLarge
	}
	body := io.LimitReader(request.Body, int64(r.maxBytes)+1)
	if length >= 0 {
		body = io.LimitReader(request.Body, length)
	}
	buffered, err := r.budget.read(w, request, body)
	defer buffered.release()
	switch {
	case err != nil:
		return err
	case buffered.size > r.maxBytes:
		return errTooLarge
	case int64(buffered.size) < length:
		return io.ErrUnexpectedEOF
	}
	select {
	case r.decoding <- struct{}{}:
		defer func() { <-r.decoding }()
	case <-time.After(maxWait):
		return errBusy
	case <-request.Context().Done():
		return errBusy
	}
	plain := r.buffers.Get().(*bytes.Buffer)
	defer r.buffers.Put(plain)
	plain.Reset()
	if err := decompress(plain, buffered, r.maxBytes); err != nil {
		return err
	}
	buffered.release()
	return r.count(plain.Bytes(), read)
}

// count reads a request to its end before it counts a span. One with more spans than it can hold is read again.
func (r *Receiver) count(body []byte, read format) error {
	found := 0
	defer func() { clear(r.spans[:min(found, len(r.spans))]) }()
	err := read(body, func(s *spans.Span) {
		if found++; found <= len(r.spans) {
			r.spans[found-1] = *s
		}
	})
	if err != nil {
		return err
	}
	r.Ranker.AddBatch(func(yield func(*spans.Span) bool) {
		more := true
		if found > len(r.spans) {
			_ = read(body, func(s *spans.Span) { more = more && yield(s) })
			return
		}
		for n := 0; n < found && more; n++ {
			more = yield(&r.spans[n])
		}
	}, time.Now())
	return nil
}
