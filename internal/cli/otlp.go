package cli

import (
	"fmt"

	"github.com/alecthomas/kingpin/v2"
	"github.com/alecthomas/units"

	"github.com/pgflatline/pgflatline/internal/otlp"
	"github.com/pgflatline/pgflatline/internal/spans"
)

// maxGRPCBytes is the most that gRPC can frame.
const maxGRPCBytes = 1<<31 - 1

type otlpFlags struct {
	httpAddress, grpcAddress string
	maxRequest               units.Base2Bytes
	limit                    int
}

func newOTLPFlags(cmd *kingpin.CmdClause) *otlpFlags {
	f := &otlpFlags{limit: spans.DefaultLimit}
	cmd.Flag("otlp.http-address", "Receive spans by OTLP/HTTP here, such as :4318. Off unless set.").PlaceHolder("ADDRESS").StringVar(&f.httpAddress)
	cmd.Flag("otlp.grpc-address", "Receive spans by OTLP/gRPC here, such as :4317. Off unless set.").PlaceHolder("ADDRESS").StringVar(&f.grpcAddress)
	parsedFlag(cmd, "otlp.max-request-size", "The largest OTLP request, after decompression.",
		units.Base2Bytes(otlp.DefaultMaxBytes).String(), "a size such as 4MiB", &f.maxRequest, units.ParseBase2Bytes)
	intFlag(cmd, "spans.limit", "The most traced queries to export; 0 raises it to 100,000.", &f.limit)
	return f
}

// receivers returns the receiver and the endpoints that feed it, or nothing if no address is set.
func (f *otlpFlags) receivers(queryText bool) (*otlp.Receiver, []endpoint, error) {
	switch {
	case f.limit < 0:
		return nil, nil, fmt.Errorf("spans.limit is %d: it must be 0 (no limit) or more", f.limit)
	case f.maxRequest < units.KiB || f.maxRequest > maxGRPCBytes:
		return nil, nil, fmt.Errorf("otlp.max-request-size is %s: it must be at least 1KiB and under 2GiB", f.maxRequest)
	case f.httpAddress == "" && f.grpcAddress == "":
		return nil, nil, nil
	}
	receiver := otlp.NewReceiver(spans.New(spans.Options{Limit: f.limit, QueryText: queryText}), int(f.maxRequest))
	var endpoints []endpoint
	if f.httpAddress != "" {
		endpoints = append(endpoints, endpoint{flag: "otlp.http-address", address: f.httpAddress, handler: receiver.HTTP(), configure: otlp.ConfigureHTTP})
	}
	if f.grpcAddress != "" {
		endpoints = append(endpoints, endpoint{flag: "otlp.grpc-address", address: f.grpcAddress, handler: receiver.GRPC(), configure: otlp.ConfigureGRPC})
	}
	return receiver, endpoints, nil
}
