package otlp

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/pgflatline/pgflatline/internal/spans"
)

var errJSON = errors.New("the request is not an ExportTraceServiceRequest in OTLP's JSON; are its IDs in hexadecimal, and its integers whole?")

// A jsonReader takes the specification's names, and protobuf's own as the Collector does.
type jsonReader struct {
	yield     func(*spans.Span)
	span      spans.Span
	malformed bool
}

// readJSON is a format.
func readJSON(body []byte, yield func(*spans.Span)) error {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	// gjson checks nothing, and does not bound the depth.
	if !json.Valid(body) {
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(struct{})))
		return fmt.Errorf("the request is not valid JSON, at byte %d", syntax.Offset)
	}
	r := jsonReader{yield: yield}
	for _, resource := range r.within(r.member(gjson.Parse(text(body)), "resourceSpans", "resource_spans"), '[') {
		r.readResource(resource)
	}
	if r.malformed {
		return errJSON
	}
	return nil
}

func (r *jsonReader) readResource(resource gjson.Result) {
	service := ""
	for _, attribute := range r.within(r.member(r.member(resource, "resource", "resource"), "attributes", "attributes"), '[') {
		if key, value := r.keyValue(attribute); key == serviceName && service == "" {
			service = r.stringValue(value)
		}
	}
	for _, scopeSpans := range r.within(r.member(resource, "scopeSpans", "scope_spans"), '[') {
		scope := r.text(r.member(r.member(scopeSpans, "scope", "scope"), "name", "name"))
		for _, span := range r.within(r.member(scopeSpans, "spans", "spans"), '[') {
			r.span = spans.Span{Service: service, Scope: scope, Weight: 1}
			r.readSpan(span)
		}
	}
}

func (r *jsonReader) readSpan(span gjson.Result) {
	s := &r.span
	for name, value := range r.within(span, '{') {
		switch name.Str {
		case "attributes":
			for _, attribute := range r.within(value, '[') {
				r.readAttribute(attribute)
			}
		case "traceId", "trace_id":
			r.readID(s.Trace[:], value)
		case "spanId", "span_id":
			r.readID(s.ID[:], value)
		case "parentSpanId", "parent_span_id":
			r.readID(s.Parent[:], value)
		case "traceState", "trace_state":
			s.Weight = spans.WeightOf(r.text(value))
		case "name":
			s.Name = r.text(value)
		case "startTimeUnixNano", "start_time_unix_nano":
			s.Start = r.integer(value)
		case "endTimeUnixNano", "end_time_unix_nano":
			s.End = r.integer(value)
		case "status":
			code := r.member(value, "code", "code")
			s.Failed = code.Num == statusError || code.Str == "STATUS_CODE_ERROR"
		}
	}
	if s.Matters(s.Name) {
		r.yield(s)
	}
}

func (r *jsonReader) readID(id []byte, value gjson.Result) {
	if digits := r.text(value); len(digits) == 2*len(id) {
		_, err := hex.Decode(id, []byte(digits))
		r.require(err == nil)
	} else {
		r.require(digits == "")
	}
}

func (r *jsonReader) readAttribute(attribute gjson.Result) {
	name, value := r.keyValue(attribute)
	if key := spans.KeyOf(name); key.IsText() {
		r.span.SetText(key, r.stringValue(value))
	} else if key.IsNumber() {
		if number := r.member(value, "intValue", "int_value"); number.Type != gjson.Null {
			r.span.SetNumber(key, r.integer(number))
		}
	}
}

func (r *jsonReader) keyValue(attribute gjson.Result) (key string, value gjson.Result) {
	for name, member := range r.within(attribute, '{') {
		switch name.Str {
		case "key":
			key = r.text(member)
		case "value":
			value = member
		}
	}
	return key, value
}

func (r *jsonReader) stringValue(value gjson.Result) string {
	return r.text(r.member(value, "stringValue", "string_value"))
}

func (r *jsonReader) member(object gjson.Result, name, protobufName string) gjson.Result {
	for key, value := range r.within(object, '{') {
		if key.Str == name || key.Str == protobufName {
			return value
		}
	}
	return gjson.Result{}
}

// within goes through an object or an array, whichever the bracket opens. A null has nothing in it.
func (r *jsonReader) within(value gjson.Result, bracket byte) iter.Seq2[gjson.Result, gjson.Result] {
	return func(yield func(_, _ gjson.Result) bool) {
		if value.Type != gjson.Null && r.require(value.Raw[0] == bracket) {
			value.ForEach(yield)
		}
	}
}

func (r *jsonReader) text(value gjson.Result) string {
	r.require(value.Type == gjson.String || value.Type == gjson.Null)
	return value.Str
}

// integer reads 64 bits, signed or not, quoted or not.
func (r *jsonReader) integer(value gjson.Result) int64 {
	number := value.Raw
	if value.Type == gjson.String {
		number = value.Str
	}
	n, ok := parseInteger(number)
	r.require(ok || value.Type == gjson.Null)
	return n
}

// require reports whether the request is well formed so far.
func (r *jsonReader) require(wellFormed bool) bool {
	r.malformed = r.malformed || !wellFormed
	return !r.malformed
}
