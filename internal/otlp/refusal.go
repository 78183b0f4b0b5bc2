package otlp

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

// The gRPC status codes that we answer with.
const invalidArgument, resourceExhausted, unimplemented, unavailable = 3, 8, 12, 14

// A refusal is an answer as the specification gives it. Senders retry only 503 and Unavailable.
type refusal struct {
	reason           string
	status, grpcCode int
	message          string
}

func (r refusal) Error() string { return r.message }

var (
	errMalformed = refusal{"malformed", http.StatusBadRequest, invalidArgument, "cannot read the request"}
	errTooLarge  = refusal{"too_large", http.StatusRequestEntityTooLarge, resourceExhausted, "the request is too large"}
	errZstdSize  = refusal{"too_large", http.StatusRequestEntityTooLarge, resourceExhausted, "the request, or the zstd window that it declares, is over the limit: send smaller batches or use a lower compression level, or raise --otlp.max-request-size"}
	errEncoding  = refusal{"unsupported", http.StatusUnsupportedMediaType, unimplemented, "the compression must be gzip, zstd or snappy, or none"}
	errType      = refusal{"unsupported", http.StatusUnsupportedMediaType, unimplemented, "the Content-Type must be " + protobufType + " or " + jsonType}
	errMethod    = refusal{"unsupported", http.StatusNotFound, unimplemented, "this server has only " + exportMethod}
	errNotGRPC   = refusal{"unsupported", http.StatusUnsupportedMediaType, unimplemented, "this port takes gRPC; OTLP/HTTP goes to --otlp.http-address"}
	errPath      = refusal{"unsupported", http.StatusNotFound, unimplemented, "this server has only /v1/traces"}
	errNotPost   = refusal{"unsupported", http.StatusMethodNotAllowed, unimplemented, "/v1/traces takes only POST"}
	errBusy      = refusal{"busy", http.StatusServiceUnavailable, unavailable, "too many requests at once; retry"}
	errStalled   = refusal{"stalled", http.StatusServiceUnavailable, unavailable, "the request arrived too slowly; retry"}
)

func newRefusedCounter() *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: metrics.Refused.Name, Help: metrics.Refused.Help}, metrics.Refused.Labels)
	for _, r := range []refusal{errMalformed, errTooLarge, errEncoding, errBusy, errStalled} {
		counter.WithLabelValues(r.reason)
	}
	return counter
}

// refuse counts a failed request, and returns the answer to it.
func (r *Receiver) refuse(w http.ResponseWriter, err error) refusal {
	// The server reads on through a refused body before it answers.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	answer, known := errors.AsType[refusal](err)
	switch {
	case !known:
		answer = errMalformed
		answer.message += ": " + err.Error()
	case answer == errTooLarge:
		answer.message = fmt.Sprintf("the request is over the limit of %d bytes: send smaller batches, or raise --otlp.max-request-size", r.maxBytes)
	}
	r.Refused.WithLabelValues(answer.reason).Inc()
	return answer
}
