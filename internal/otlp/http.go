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
		contentType := contentTypeOf(request)
		read, known := formats[contentType]
		if !known {
			writeStatus(w, request, r.refuse(w, errType))
			return
		}
		if err := r.receive(w, request, request.ContentLength, strings.ToLower(request.Header.Get("Content-Encoding")), read); err != nil {
			writeStatus(w, request, r.refuse(w, err))
			return
		}
		w.Header().Set("Content-Type", contentType)
		if contentType == jsonType {
			_, _ = io.WriteString(w, "{}")
		}
	})
	mux.HandleFunc("/v1/traces", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		writeStatus(w, request, errNotPost)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, request *http.Request) { writeStatus(w, request, errPath) })
	return mux
}

func contentTypeOf(request *http.Request) string {
	contentType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	return contentType
}

// writeStatus answers with a google.rpc.Status in the request's encoding, or in JSON if that is neither of OTLP's.
func writeStatus(w http.ResponseWriter, request *http.Request, answer refusal) {
	contentType := contentTypeOf(request)
	if contentType != protobufType {
		contentType = jsonType
	}
	w.Header().Set("Content-Type", contentType)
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
