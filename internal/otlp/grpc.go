package otlp

import (
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	exportMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	grpcType     = "application/grpc"
	// A message follows a byte that says whether it is compressed, and four for its length.
	prefixBytes = 5
)

// ConfigureGRPC is ConfigureHTTP for a server of GRPC.
func ConfigureGRPC(server *http.Server) {
	ConfigureHTTP(server)
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
}

// GRPC serves OTLP/gRPC's one call as an HTTP/2 handler, behind the web server's TLS and auth.
// gRPC's own server would read and decompress every request whole, outside the budget.
func (r *Receiver) GRPC() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.HasPrefix(request.Header.Get("Content-Type"), grpcType) {
			writeStatus(w, request, r.refuse(w, errNotGRPC))
			return
		}
		w.Header().Set("Content-Type", grpcType)
		w.Header().Set("Grpc-Accept-Encoding", "gzip,zstd,snappy")
		if err := r.export(w, request); err != nil {
			answer := r.refuse(w, err)
			w.Header().Set("Grpc-Status", strconv.Itoa(answer.grpcCode))
			w.Header().Set("Grpc-Message", url.PathEscape(answer.message))
			return
		}
		w.Header().Set("Trailer", "Grpc-Status")
		_, _ = w.Write(make([]byte, prefixBytes)) // an empty ExportTraceServiceResponse
		_ = http.NewResponseController(w).Flush()
		w.Header().Set("Grpc-Status", "0")
	})
}

func (r *Receiver) export(w http.ResponseWriter, request *http.Request) error {
	if request.Method != http.MethodPost || request.URL.Path != exportMethod {
		return errMethod
	}
	var prefix [prefixBytes]byte
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(maxStall))
	if _, err := io.ReadFull(request.Body, prefix[:]); errors.Is(err, os.ErrDeadlineExceeded) {
		return errStalled
	} else if err != nil {
		return err
	}
	encoding := ""
	if prefix[0] != 0 {
		encoding = request.Header.Get("Grpc-Encoding")
	}
	return r.receive(w, request, int64(binary.BigEndian.Uint32(prefix[1:])), encoding, readProtobuf)
}
