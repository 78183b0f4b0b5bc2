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

// bytesPerItem is less than real spans, events and attributes take. Decoded,
// even an empty one takes up to hundreds, so a request full of those is refused.
const bytesPerItem = 16

var errTooDense = errors.New("the request has too many items for the size limit")

// The decoders' own errors are dropped, since they quote the request and so perhaps a literal.

func decodeProtobuf(body []byte, maxBytes int) (ptrace.Traces, error) {
	// An item takes at least two bytes, so most requests need no counting.
	if most := maxBytes / bytesPerItem; len(body)/2 > most && countItems(body, "request", 0) > most {
		return ptrace.Traces{}, errTooDense
	}
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if err != nil {
		return traces, errors.New("the request is not an ExportTraceServiceRequest in protobuf")
	}
	return traces, nil
}

// nesting gives, for each message of the protocol, the fields that hold other messages.
var nesting = map[string]map[protowire.Number]string{
	"request": {1: "resourceSpans"}, "resourceSpans": {1: "resource", 2: "scopeSpans", 1000: "scopeSpans"},
	"resource": {1: "attribute", 3: "entity"}, "scopeSpans": {1: "scope", 2: "span"}, "scope": {3: "attribute"},
	"span": {9: "attribute", 11: "event", 13: "link"}, "event": {3: "attribute"}, "link": {4: "attribute"},
	"attribute": {2: "value"}, "value": {5: "array", 6: "map"}, "array": {1: "value"}, "map": {1: "attribute"},
}

// maxNesting is beyond what the decoder accepts.
const maxNesting = 300

// countItems counts the messages within one of the given kind, up to the first fault.
func countItems(message []byte, kind string, depth int) (count int) {
	for fields := nesting[kind]; len(message) > 0 && depth < maxNesting; {
		number, wireType, tagSize := protowire.ConsumeTag(message)
		if tagSize < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, wireType, message[tagSize:])
		if size < 0 {
			break
		}
		if inner := fields[number]; inner != "" && wireType == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[tagSize:])
			if count += countItems(content, inner, depth+1); kind != "attribute" { // an attribute and its value are one item
				count++
			}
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
