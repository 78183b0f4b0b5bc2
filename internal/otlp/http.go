package otlp

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

var errEncoding = errors.New("the Content-Encoding must be gzip, or absent")

// HTTP serves OTLP/HTTP at /v1/traces.
func (r *Receiver) HTTP() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, request *http.Request) {
		contentType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
		decode := decodeProtobuf
		switch contentType {
		case protobufType:
		case jsonType:
			decode = decodeJSON
		default:
			http.Error(w, "the Content-Type must be "+protobufType+" or "+jsonType, http.StatusUnsupportedMediaType)
			return
		}
		var err error
		busy := r.withSlot(w, request, func() {
			var body []byte
			if body, err = r.readBody(w, request); err == nil {
				err = r.accept(body, decode)
			}
		})
		r.answer(w, contentType, errors.Join(busy, err))
	})
	return mux
}

func (r *Receiver) readBody(w http.ResponseWriter, request *http.Request) ([]byte, error) {
	limit := int64(r.maxBytes)
	if request.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	reader := http.MaxBytesReader(w, request.Body, limit)
	switch strings.ToLower(request.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip":
		inflated, err := gzip.NewReader(reader)
		if err != nil {
			return nil, fmt.Errorf("reading the request: %w", err)
		}
		reader = http.MaxBytesReader(w, inflated, limit)
	default:
		return nil, errEncoding
	}
	body := bytes.NewBuffer(make([]byte, 0, max(request.ContentLength, 0)+bytes.MinRead))
	if _, err := io.Copy(body, reader); err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	return body.Bytes(), nil
}

// answer follows the specification: the request's encoding, and a Status message on failure. Senders retry only the 503.
func (r *Receiver) answer(w http.ResponseWriter, contentType string, err error) {
	w.Header().Set("Content-Type", contentType)
	if err == nil {
		if contentType == jsonType {
			_, _ = io.WriteString(w, "{}")
		}
		return
	}
	httpStatus, code := http.StatusBadRequest, codes.InvalidArgument
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || errors.Is(err, errTooDense) {
		httpStatus, code = http.StatusRequestEntityTooLarge, codes.ResourceExhausted
		err = fmt.Errorf("the request is over the limit of %d bytes, or %d spans, events and attributes: send smaller batches, or raise --otlp.max-request-size",
			r.maxBytes, r.maxBytes/bytesPerItem)
	} else if errors.Is(err, errEncoding) {
		httpStatus = http.StatusUnsupportedMediaType
	} else if errors.Is(err, errBusy) {
		httpStatus, code = http.StatusServiceUnavailable, codes.Unavailable
		w.Header().Set("Retry-After", "1")
	}
	marshal := proto.Marshal
	if contentType == jsonType {
		marshal = protojson.Marshal
	}
	body, _ := marshal(status.New(code, err.Error()).Proto())
	w.WriteHeader(httpStatus)
	_, _ = w.Write(body)
}
