package otlp

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pgflatline/pgflatline/internal/spans"
)

var errProtobuf = errors.New("the request is not an ExportTraceServiceRequest in protobuf")

// The tags that we read, from opentelemetry/proto/trace/v1/trace.proto: a field's number and its wire type.
const (
	varint, fixed64, delimited = uint64(protowire.VarintType), uint64(protowire.Fixed64Type), uint64(protowire.BytesType)

	tagResourceSpans, tagResource, tagScopeSpans, tagOldScopeSpans = 1<<3 | delimited, 1<<3 | delimited, 2<<3 | delimited, 1000<<3 | delimited
	tagResourceAttribute, tagScope, tagScopeName, tagSpan          = 1<<3 | delimited, 1<<3 | delimited, 1<<3 | delimited, 2<<3 | delimited
	tagTraceID, tagSpanID, tagTraceState, tagParentID              = 1<<3 | delimited, 2<<3 | delimited, 3<<3 | delimited, 4<<3 | delimited
	tagName, tagStart, tagEnd, tagAttribute                        = 5<<3 | delimited, 7<<3 | fixed64, 8<<3 | fixed64, 9<<3 | delimited
	tagStatus, tagStatusCode                                       = 15<<3 | delimited, 3<<3 | varint
	tagKey, tagValue, tagStringValue, tagIntValue                  = 1<<3 | delimited, 2<<3 | delimited, 1<<3 | delimited, 3<<3 | varint

	statusError = 2
)

type protobufReader struct {
	yield     func(*spans.Span)
	span      spans.Span
	malformed bool
}

// readProtobuf is a format.
func readProtobuf(body []byte, yield func(*spans.Span)) error {
	r := protobufReader{yield: yield}
	for f := (fields{rest: body}); r.next(&f); {
		if f.tag == tagResourceSpans {
			r.readResource(f.content)
		}
	}
	if r.malformed {
		return errProtobuf
	}
	return nil
}

func (r *protobufReader) readResource(message []byte) {
	service, scopes := "", tagOldScopeSpans
	for f := (fields{rest: message}); r.next(&f); {
		switch f.tag {
		case tagScopeSpans:
			scopes = tagScopeSpans
		case tagResource:
			for attribute := (fields{rest: f.content}); r.next(&attribute); {
				if attribute.tag != tagResourceAttribute {
					continue
				}
				if key, value := r.keyValue(attribute.content); key == serviceName && service == "" {
					service = text(r.find(value, tagStringValue).content)
				}
			}
		}
	}
	for f := (fields{rest: message}); r.next(&f); {
		if f.tag != scopes {
			continue
		}
		scope := text(r.find(r.find(f.content, tagScope).content, tagScopeName).content)
		for span := (fields{rest: f.content}); r.next(&span); {
			if span.tag == tagSpan {
				r.span = spans.Span{Service: service, Scope: scope, Weight: 1}
				r.readSpan(span.content)
			}
		}
	}
}

func (r *protobufReader) readSpan(message []byte) {
	s := &r.span
	for f := (fields{rest: message}); r.next(&f); {
		switch f.tag {
		case tagAttribute:
			r.readAttribute(f.content)
		case tagTraceID:
			r.readID(s.Trace[:], f.content)
		case tagSpanID:
			r.readID(s.ID[:], f.content)
		case tagParentID:
			r.readID(s.Parent[:], f.content)
		case tagTraceState:
			s.Weight = spans.WeightOf(text(f.content))
		case tagName:
			s.Name = text(f.content)
		case tagStart:
			s.Start = int64(f.number)
		case tagEnd:
			s.End = int64(f.number)
		case tagStatus:
			s.Failed = r.find(f.content, tagStatusCode).number == statusError
		}
	}
	if s.Matters(s.Name) {
		r.yield(s)
	}
}

func (r *protobufReader) readID(id, content []byte) {
	if copy(id, content); len(content) != len(id) && len(content) > 0 {
		r.malformed = true
	}
}

func (r *protobufReader) readAttribute(message []byte) {
	name, value := r.keyValue(message)
	if key := spans.KeyOf(name); key.IsText() {
		r.span.SetText(key, text(r.find(value, tagStringValue).content))
	} else if key.IsNumber() {
		if found := r.find(value, tagIntValue); found.tag != 0 {
			r.span.SetNumber(key, int64(found.number))
		}
	}
}

func (r *protobufReader) keyValue(message []byte) (key string, value []byte) {
	// Most are a short key and then a short value.
	if len(message) > 3 && len(message) < 0x80 && message[0] == byte(tagKey) {
		if end := 2 + int(message[1]); end+2 <= len(message) && message[end] == byte(tagValue) && end+2+int(message[end+1]) == len(message) {
			return text(message[2:end]), message[end+2:]
		}
	}
	for f := (fields{rest: message}); r.next(&f); {
		switch f.tag {
		case tagKey:
			key = text(f.content)
		case tagValue:
			value = f.content
		}
	}
	return key, value
}

// A field has content if it is delimited, and a number otherwise.
type field struct {
	tag, number uint64
	content     []byte
}

// fields goes through one message.
type fields struct {
	field
	rest []byte
}

// find returns the last field with the tag, or one whose tag is 0.
func (r *protobufReader) find(message []byte, tag uint64) (found field) {
	for f := (fields{rest: message}); r.next(&f); {
		if f.tag == tag {
			found = f.field
		}
	}
	return found
}

func (r *protobufReader) next(f *fields) bool {
	rest := f.rest
	if len(rest) == 0 || r.malformed {
		return false
	}
	// Most fields have a tag of one byte, and a length of one.
	if len(rest) > 1 && rest[0]&0x87 == byte(delimited) && rest[0] > 7 && rest[1] < 0x80 && int(rest[1])+2 <= len(rest) {
		end := int(rest[1]) + 2
		f.tag, f.content, f.rest = uint64(rest[0]), rest[2:end], rest[end:]
		return true
	}
	number, wireType, size := protowire.ConsumeTag(rest)
	if size > 0 {
		switch rest = rest[size:]; wireType {
		case protowire.BytesType:
			f.content, size = protowire.ConsumeBytes(rest)
		case protowire.VarintType:
			f.number, size = protowire.ConsumeVarint(rest)
		case protowire.Fixed64Type:
			f.number, size = protowire.ConsumeFixed64(rest)
		default:
			size = protowire.ConsumeFieldValue(number, wireType, rest)
		}
	}
	if size < 0 {
		r.malformed = true
		return false
	}
	f.tag, f.rest = protowire.EncodeTag(number, wireType), rest[size:]
	return true
}
