package otlp

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

var formats = map[string]format{protobufType: readProtobuf, jsonType: readJSON}

// HTTP serves OTLP/HTTP at /v1/traces.
func (r *Receiver) HTTP() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, request *http.Request) {
		contentType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
		read, known := formats[contentType]
		if !known {
			answer := r.refuse(w, errType)
			http.Error(w, answer.message, answer.status)
			return
		}
		w.Header().Set("Content-Type", contentType)
		if err := r.receive(w, request, request.ContentLength, strings.ToLower(request.Header.Get("Content-Encoding")), read); err != nil {
			writeStatus(w, contentType, r.refuse(w, err))
		} else if contentType == jsonType {
			_, _ = io.WriteString(w, "{}")
		}
	})
	return mux
}

// writeStatus answers with a google.rpc.Status in the request's encoding.
func writeStatus(w http.ResponseWriter, contentType string, answer refusal) {
	if answer.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(answer.status)
	if contentType == jsonType {
		_ = json.NewEncoder(w).Encode(map[string]any{"code": answer.grpcCode, "message": answer.message})
		return
	}
	status := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(answer.grpcCode))
	_, _ = w.Write(protowire.AppendString(protowire.AppendTag(status, 2, protowire.BytesType), answer.message))
}
