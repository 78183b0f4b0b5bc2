package otlp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/pgflatline/pgflatline/internal/spans"
)

const (
	// DefaultMaxBytes bounds a request after decompression.
	DefaultMaxBytes = 16 << 20
	// maxRequests are read at once, which bounds memory. Others wait up to maxWait, and are then told to retry.
	maxRequests = 8
	maxWait     = 5 * time.Second
	// maxReadTime keeps a stalled sender from holding its slot.
	maxReadTime = 30 * time.Second
)

var errBusy = errors.New("too many requests at once")

// A Receiver serves both transports. It is safe for concurrent use.
type Receiver struct {
	ranker   *spans.Ranker
	maxBytes int
	turns    chan struct{}
}

// NewReceiver refuses requests of more than maxBytes.
func NewReceiver(ranker *spans.Ranker, maxBytes int) *Receiver {
	return &Receiver{ranker: ranker, maxBytes: maxBytes, turns: make(chan struct{}, maxRequests)}
}

// withSlot runs serve once fewer than maxRequests are running, or returns errBusy.
func (r *Receiver) withSlot(w http.ResponseWriter, request *http.Request, serve func()) error {
	ctx, cancel := context.WithTimeout(request.Context(), maxWait)
	defer cancel()
	select {
	case r.turns <- struct{}{}:
	case <-ctx.Done():
		return errBusy
	}
	defer func() { <-r.turns }()
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(maxReadTime))
	serve()
	return nil
}

// accept counts all of a request's spans, or none.
func (r *Receiver) accept(body []byte, decode func([]byte, int) (ptrace.Traces, error)) error {
	traces, err := decode(body, r.maxBytes)
	if err == nil {
		feed(r.ranker, traces, time.Now())
	}
	return err
}
