package otlp

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"

	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func capture(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func asProtobuf(t testing.TB, jsonBody []byte) []byte {
	t.Helper()
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(jsonBody)
	if err != nil {
		t.Fatal(err)
	}
	body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	return body
}

func zipped(body []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(body)
	writer.Close()
	return out.Bytes()
}

var compress = map[string]func([]byte) []byte{
	"gzip":   zipped,
	"snappy": func(body []byte) []byte { return snappy.Encode(nil, body) },
	"zstd": func(body []byte) []byte {
		writer, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		return writer.EncodeAll(body, nil)
	},
	"x-snappy-framed": func(body []byte) []byte {
		var out bytes.Buffer
		writer := snappy.NewBufferedWriter(&out)
		_, _ = writer.Write(body)
		writer.Close()
		return out.Bytes()
	},
}

func refused(r *Receiver, reason string) float64 {
	return testutil.ToFloat64(r.Refused.WithLabelValues(reason))
}

func newReceiver(maxBytes int) *Receiver {
	return NewReceiver(spans.New(spans.Options{Limit: spans.DefaultLimit, QueryText: true}), maxBytes)
}

func post(r *Receiver, contentType, encoding string, body []byte) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/v1/traces", bytes.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Content-Encoding", encoding)
	response := httptest.NewRecorder()
	r.HTTP().ServeHTTP(response, request)
	return response
}

func ranked(t *testing.T, jsonBody []byte) []spans.Query {
	t.Helper()
	r := newReceiver(DefaultMaxBytes)
	if response := post(r, jsonType, "", jsonBody); response.Code != http.StatusOK || response.Body.String() != "{}" {
		t.Fatalf("%d %s", response.Code, response.Body)
	}
	return r.Ranker.SinceStart().Queries
}

func TestCapturesGiveTheExpectedCounts(t *testing.T) {
	var expected map[string][]struct {
		Query         string
		Calls, Errors float64
	}
	if err := json.Unmarshal(capture(t, "expected.json"), &expected); err != nil || len(expected) != 7 {
		t.Fatal(len(expected), err)
	}
	for name, queries := range expected {
		want := map[sqltext.Fingerprint][2]float64{}
		for _, q := range queries {
			fingerprint := sqltext.FingerprintOf(q.Query)
			if q.Query == "BEGIN" || q.Query == "COMMIT" {
				fingerprint = 0
			}
			want[fingerprint] = [2]float64{want[fingerprint][0] + q.Calls, want[fingerprint][1] + q.Errors}
		}
		body := capture(t, name)
		for form, send := range map[string]func(*Receiver) *httptest.ResponseRecorder{
			"JSON": func(r *Receiver) *httptest.ResponseRecorder { return post(r, jsonType+"; charset=utf-8", "", body) },
			"JSON with BOM": func(r *Receiver) *httptest.ResponseRecorder {
				return post(r, jsonType, "", fmt.Appendf(nil, "\ufeff%s \r\n", body))
			},
			"gzip protobuf": func(r *Receiver) *httptest.ResponseRecorder {
				return post(r, protobufType, "gzip", zipped(asProtobuf(t, body)))
			},
		} {
			r := newReceiver(DefaultMaxBytes)
			response := send(r)
			ranking, got := r.Ranker.SinceStart(), map[sqltext.Fingerprint][2]float64{}
			for _, q := range ranking.Queries {
				got[q.Fingerprint] = [2]float64{q.Calls, q.Errors}
				if strings.Contains(q.Text, "pending") || strings.Contains(q.Text, "traceparent") {
					t.Errorf("%s keeps %q", name, q.Text)
				}
			}
			if diff := cmp.Diff(want, got); response.Code != http.StatusOK || diff != "" || len(ranking.Queries) != len(want) {
				t.Errorf("%s as %s: status %d, %d queries:\n%s", name, form, response.Code, len(ranking.Queries), diff)
			}
		}
	}
}

func TestEveryCompressionAndAReusedBuffer(t *testing.T) {
	r := newReceiver(DefaultMaxBytes)
	for encoding, compressed := range compress {
		one := asProtobuf(t, request("", "db.statement", `SELECT FROM \"`+encoding+`\"`, "db.name", encoding, "server.address", encoding))
		if response := post(r, protobufType, encoding, compressed(bytes.Repeat(one, bufferedSpans+1))); response.Code != http.StatusOK {
			t.Errorf("%s: %d %s", encoding, response.Code, response.Body)
		}
	}
	queries := r.Ranker.SinceStart().Queries
	for _, q := range queries {
		if len(queries) != len(compress) || q.Calls != bufferedSpans+1 || compress[q.Database] == nil || !strings.Contains(q.Text, q.Database) {
			t.Errorf("%+v", q)
		}
	}
}

func TestTimeOnSpansWithoutTextGoesToTheirQueries(t *testing.T) {
	if q := ranked(t, capture(t, "otelsql-streaming.json"))[0]; math.Abs(q.Seconds-0.33375) > 0.0001 || math.Abs(q.P50-q.Seconds) > 0.25*q.Seconds {
		t.Errorf("21 ms and then 313 ms of streaming gave %+v", q)
	}
	for _, q := range ranked(t, capture(t, "otelpgx.json")) {
		if strings.HasPrefix(q.Text, "UPDATE") && math.Abs(q.Seconds-0.051418*3/4) > 0.0001 {
			t.Errorf("three of the four members of a 51 ms batch got %v s", q.Seconds)
		}
	}
}

func TestStackedLibrariesCountUnderTheDatabase(t *testing.T) {
	for _, q := range ranked(t, capture(t, "otelsql-over-otelpgx-commenter.json")) {
		if q.Database != "shop" || (q.Calls == 10 && q.Empty != 10) {
			t.Errorf("%+v", q)
		}
	}
}

func request(traceState string, attributes ...string) []byte {
	var pairs []string
	for i := 0; i < len(attributes); i += 2 {
		pairs = append(pairs, fmt.Sprintf(`{"key":%q,"value":{"stringValue":"%s"}}`, attributes[i], attributes[i+1]))
	}
	return fmt.Appendf(nil, `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceState":%q,"startTimeUnixNano":"1000","endTimeUnixNano":"1001000","attributes":[%s]}]}]}]}`,
		traceState, strings.Join(pairs, ","))
}

func TestSampledSpansAreWeighted(t *testing.T) {
	for state, want := range map[string]float64{
		"": 1, "ot=th:0": 1, "ot=th:8": 2, "a=b, ot=rv:0123456789abcd;th:c": 4, "ot=th:e6666666666666": 10,
		"ot=th:": 1, "ot=th:xyz": 1, "ot=th:800000000000000": 1, "not=th:8": 1, "ot=th:ffffffffffffff": 1e6,
	} {
		if q := ranked(t, request(state, "db.statement", "SELECT 1"))[0]; math.Abs(q.Calls-want) > 1e-6 || math.Abs(q.Seconds-want/1000) > 1e-9 {
			t.Errorf("%q: %v calls and %v s, want a weight of %v", state, q.Calls, q.Seconds, want)
		}
	}
}

func TestConventionsAndOtherSystems(t *testing.T) {
	type seen struct{ Database, System, Text string }
	for want, attributes := range map[seen][]string{
		{"old", "postgresql", "SELECT ?"}:   {"db.system", "postgresql", "db.name", "old", "db.statement", "SELECT 'canary'"},
		{"new", "postgresql", "SELECT new"}: {"db.query.text", "SELECT new", "db.statement", "SELECT old", "db.namespace", "new|public", "db.name", "old"},
		{`a\xff`, "postgresql", "SELECT ?"}: {"db.namespace", "a\xff", "db.query.text", "SELECT '\xff'"},
		{"0", "redis", ""}:                  {"db.system.name", "redis", "db.namespace", "0", "db.query.text", "AUTH canary"},
		{"shop", "mysql", ""}:               {"db.system", "mysql", "db.name", "shop", "db.statement", `SELECT \"canary\"`},
		{"no system named", "unknown", ""}:  {"db.name", "no system named", "db.statement", "SELECT `a` = \\\"canary\\\""},
		{"Oracle", "unknown", ""}:           {"db.name", "Oracle", "db.statement", "select q'[it's canary]' from dual"},
		{"MySQL comment", "unknown", ""}:    {"db.name", "MySQL comment", "db.statement", "select a from u # canary"},
		{"Redis", "unknown", ""}:            {"db.name", "Redis", "db.statement", "SET session:canary canary"},
		{"HTTP", "unknown", ""}:             {"db.name", "HTTP", "db.statement", "DELETE /users/canary"},
		{"not SQL, unnamed", "unknown", ""}: {"db.name", "not SQL, unnamed", "db.statement", "AUTH canary"},
	} {
		q := ranked(t, request("", attributes...))[0]
		if got := (seen{q.Database, q.System, q.Text}); got != want || (q.Fingerprint != 0) != (want.System == spans.PostgreSQL) {
			t.Errorf("got %+v, want %+v", q, want)
		}
	}
}

const testLimit = 64 << 10

func TestABadRequestIsRefusedWhole(t *testing.T) {
	good := request("", "db.statement", "SELECT 'canary'")
	binary := asProtobuf(t, good)
	padded := append(bytes.Repeat([]byte(" "), testLimit), good...)
	for name, c := range map[string]struct {
		contentType, encoding string
		body                  []byte
		want                  int
	}{
		"cut JSON":                     {jsonType, "", good[:len(good)-1], 400},
		"two JSON values":              {jsonType, "", append(good[:len(good):len(good)], good...), 400},
		"empty JSON":                   {jsonType, "", nil, 400},
		"wrong JSON":                   {jsonType, "", []byte(`{"resourceSpans":"canary"}`), 400},
		"bottomless JSON":              {jsonType, "", []byte(strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)), 400},
		"good, then garbage":           {protobufType, "", append(binary[:len(binary):len(binary)], 0x0a, 0x7f), 400},
		"not gzip":                     {protobufType, "gzip", binary, 400},
		"cut gzip":                     {protobufType, "gzip", zipped(binary)[:40], 400},
		"too large":                    {jsonType, "", padded, 413},
		"too large inflated":           {jsonType, "gzip", zipped(padded), 413},
		"too large in zstd":            {jsonType, "zstd", compress["zstd"](padded), 413},
		"too large in a snappy block":  {jsonType, "snappy", compress["snappy"](padded), 413},
		"too large in a snappy stream": {jsonType, "snappy", compress["x-snappy-framed"](padded), 413},
		"a zstd window of 1 GiB":       {protobufType, "zstd", []byte{0x28, 0xb5, 0x2f, 0xfd, 0, 20 << 3, 1, 0, 0}, 413},
		"not zstd":                     {protobufType, "zstd", binary, 400},
		"not snappy":                   {jsonType, "snappy", good, 400},
		"ID in base64":                 {jsonType, "", bytes.Replace(good, []byte(`"traceState"`), []byte(`"spanId":"canaryAAAAA=","traceState"`), 1), 400},
		"time in words":                {jsonType, "", bytes.Replace(good, []byte(`"1000"`), []byte(`"canary"`), 1), 400},
		"another type":                 {"text/plain", "", good, 415},
		"another encoding":             {protobufType, "br", binary, 415},
	} {
		r := newReceiver(testLimit)
		response := post(r, c.contentType, c.encoding, c.body)
		if body := response.Body.String(); response.Code != c.want || body == "" || strings.Contains(body, "canary") || r.Ranker.SinceStart().Total.Calls > 0 {
			t.Errorf("%s: %d %q, %v calls counted; want %d", name, response.Code, body, r.Ranker.SinceStart().Total.Calls, c.want)
		}
		if reason := map[int]string{400: "malformed", 413: "too_large", 415: "unsupported"}[c.want]; refused(r, reason) != 1 {
			t.Errorf("%s was not counted as %s", name, reason)
		}
	}
}

type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal([]byte, any) error { return nil }

func TestGRPCStatusCodes(t *testing.T) {
	r := newReceiver(testLimit)
	server := httptest.NewUnstartedServer(r.GRPC())
	ConfigureGRPC(server.Config)
	server.Start()
	defer server.Close()
	conn, err := grpc.NewClient(server.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	good := asProtobuf(t, request("", "db.statement", "SELECT 1"))
	for want, body := range map[codes.Code][]byte{codes.OK: good, codes.InvalidArgument: good[:len(good)-1], codes.ResourceExhausted: bytes.Repeat(good, testLimit)} {
		err := conn.Invoke(t.Context(), "/opentelemetry.proto.collector.trace.v1.TraceService/Export", &body, new([]byte),
			grpc.ForceCodec(rawCodec{}), grpc.UseCompressor("gzip"))
		if status.Code(err) != want {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if err := conn.Invoke(t.Context(), "/opentelemetry.proto.collector.logs.v1.LogsService/Export", &good, new([]byte), grpc.ForceCodec(rawCodec{})); status.Code(err) != codes.Unimplemented {
		t.Error(err)
	}
	if calls := r.Ranker.SinceStart().Total.Calls; calls != 1 {
		t.Errorf("%v calls counted", calls)
	}
}

func FuzzRequest(f *testing.F) {
	good := request("ot=th:8", "db.statement", "SELECT 1", "db.name", "a")
	f.Add(good, true)
	f.Add(asProtobuf(f, good), false)
	f.Add(asProtobuf(f, capture(f, "otelsql-streaming.json")), false)
	f.Fuzz(func(t *testing.T, body []byte, isJSON bool) {
		r := newReceiver(testLimit)
		response := post(r, map[bool]string{true: jsonType, false: protobufType}[isJSON], "", body)
		ranking := r.Ranker.SinceStart()
		if _, err := json.Marshal(ranking); err != nil || !utf8.ValidString(ranking.Text(10)) || (response.Code != 200 && ranking.Total.Calls > 0) {
			t.Errorf("status %d, %v, %+v", response.Code, err, ranking)
		}
		// What the Collector's own library writes must read alike in both formats.
		if traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body); err == nil && traces.SpanCount() > 0 {
			binary, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
			written, _ := new(ptrace.JSONMarshaler).MarshalTraces(traces)
			var fromBinary, fromJSON []spans.Span
			binaryErr := readProtobuf(binary, func(s *spans.Span) { fromBinary = append(fromBinary, *s) })
			jsonErr := readJSON(written, func(s *spans.Span) { fromJSON = append(fromJSON, *s) })
			if binaryErr != nil || (utf8.Valid(written) && !bytes.Contains(written, []byte(`\ufffd`)) && (jsonErr != nil || !slices.Equal(fromBinary, fromJSON))) {
				t.Errorf("protobuf: %v, %+v\nJSON: %v, %+v", binaryErr, fromBinary, jsonErr, fromJSON)
			}
		}
	})
}

// BenchmarkProtobuf sends a real capture, of which about half the spans are calls, in batches of 500 or so.
func BenchmarkProtobuf(b *testing.B) {
	body := bytes.Repeat(asProtobuf(b, capture(b, "otelpgx.json")), 8)
	traces, _ := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	r := newReceiver(DefaultMaxBytes)
	b.ReportAllocs()
	for b.Loop() {
		if response := post(r, protobufType, "", body); response.Code != http.StatusOK {
			b.Fatal(response.Body)
		}
	}
	b.ReportMetric(float64(b.N*traces.SpanCount())/b.Elapsed().Seconds(), "spans/s")
}
