// Package otlp receives spans over OTLP/HTTP and OTLP/gRPC, and feeds them to a ranking.
package otlp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

// bytesPerItem is less than any real span takes, whose two IDs alone are 24 bytes.
// Decoded, even an empty one takes hundreds, so a request full of those is refused.
const bytesPerItem = 16

var errTooDense = errors.New("the request has too many items for the size limit")

// The decoders' own errors are dropped, since they quote the request and so perhaps a literal.

func decodeProtobuf(body []byte, maxBytes int) (ptrace.Traces, error) {
	// Requests hold resources in field 1, which hold scopes in field 2, which hold spans in field 2.
	if countMessages(body, 1, 2, 2) > maxBytes/bytesPerItem {
		return ptrace.Traces{}, errTooDense
	}
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		return traces, errors.New("the request is not an ExportTraceServiceRequest in protobuf")
	}
	return traces, nil
}

// countMessages counts the messages at every level of a path of field numbers, up to the first fault.
func countMessages(message []byte, path ...protowire.Number) (count int) {
	for len(message) > 0 && len(path) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(message)
		if tagSize < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, kind, message[tagSize:])
		if size < 0 {
			break
		}
		if number == path[0] && kind == protowire.BytesType {
			inner, _ := protowire.ConsumeBytes(message[tagSize:])
			count += 1 + countMessages(inner, path[1:]...)
		}
		message = message[tagSize+size:]
	}
	return count
}

func decodeJSON(body []byte, maxBytes int) (ptrace.Traces, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	// pdata neither bounds the depth of JSON nor looks past the first value.
	if !json.Valid(body) {
		var syntax *json.SyntaxError
		errors.As(json.Unmarshal(body, new(struct{})), &syntax)
		return ptrace.Traces{}, fmt.Errorf("the request is not valid JSON, at byte %d", syntax.Offset)
	}
	if bytes.Count(body, []byte("{")) > maxBytes/bytesPerItem {
		return ptrace.Traces{}, errTooDense
	}
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		return traces, errors.New("the request is not an ExportTraceServiceRequest in OTLP's JSON; are its IDs in hexadecimal?")
	}
	return traces, nil
}
