package otlp

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // lets senders compress
	"google.golang.org/grpc/status"
)

// GRPC serves OTLP/gRPC as an HTTP/2 handler, so that it can sit behind the web server's TLS and auth.
func (r *Receiver) GRPC() http.Handler {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(r.maxBytes), grpc.ForceServerCodec(rawCodec{}))
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "opentelemetry.proto.collector.trace.v1.TraceService",
		Methods:     []grpc.MethodDesc{{MethodName: "Export", Handler: r.export}},
	}, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if err := r.withSlot(w, request, func() { server.ServeHTTP(w, request) }); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable) // which gRPC reads as Unavailable
		}
	})
}

//nolint:revive // The order of the parameters is gRPC's.
func (r *Receiver) export(_ any, _ context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var body []byte
	if err := receive(&body); err != nil {
		return nil, err
	}
	switch err := r.accept(body, decodeProtobuf); {
	case errors.Is(err, errTooDense):
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	case err != nil:
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return new([]byte), nil // an empty ExportTraceServiceResponse
}

// rawCodec leaves decoding to us, so that both transports share it and a bad request is InvalidArgument, not Internal.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}
