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
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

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
	return r.ranker.SinceStart().Queries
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
			want[sqltext.FingerprintOf(q.Query)] = [2]float64{q.Calls, q.Errors}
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
			ranking, got := r.ranker.SinceStart(), map[sqltext.Fingerprint][2]float64{}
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
		"ot=th:": 1, "ot=th:xyz": 1, "ot=th:800000000000000": 1, "not=th:8": 1, "ot=th:ffffffffffffff": maxWeight,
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

// emptyItems repeats the first of the fields, inside each of the others in turn.
func emptyItems(count int, fields ...protowire.Number) []byte {
	message := bytes.Repeat(append(protowire.AppendTag(nil, fields[0], protowire.BytesType), 0), count)
	for _, field := range fields[1:] {
		message = protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), message)
	}
	return message
}

func TestABadRequestIsRefusedWhole(t *testing.T) {
	good := request("", "db.statement", "SELECT 'canary'")
	binary := asProtobuf(t, good)
	padded := append(bytes.Repeat([]byte(" "), testLimit), good...)
	for name, c := range map[string]struct {
		contentType, encoding string
		body                  []byte
		want                  int
	}{
		"cut JSON":           {jsonType, "", good[:len(good)-1], 400},
		"two JSON values":    {jsonType, "", append(good[:len(good):len(good)], good...), 400},
		"empty JSON":         {jsonType, "", nil, 400},
		"wrong JSON":         {jsonType, "", []byte(`{"resourceSpans":"canary"}`), 400},
		"bottomless JSON":    {jsonType, "", []byte(strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)), 400},
		"good, then garbage": {protobufType, "", append(binary[:len(binary):len(binary)], 0x0a, 0x7f), 400},
		"not gzip":           {protobufType, "gzip", binary, 400},
		"cut gzip":           {protobufType, "gzip", zipped(binary)[:40], 400},
		"too large":          {jsonType, "", padded, 413},
		"too large inflated": {jsonType, "gzip", zipped(padded), 413},
		"too dense":          {protobufType, "", emptyItems(testLimit/4, 2, 2, 1), 413},
		"too many events":    {protobufType, "", emptyItems(testLimit/4, 11, 2, 2, 1), 413},
		"too many values":    {protobufType, "", emptyItems(testLimit/4, 1, 5, 2, 9, 2, 2, 1), 413},
		"another type":       {"text/plain", "", good, 415},
		"another encoding":   {protobufType, "br", binary, 415},
	} {
		r := newReceiver(testLimit)
		response := post(r, c.contentType, c.encoding, c.body)
		if body := response.Body.String(); response.Code != c.want || body == "" || strings.Contains(body, "canary") || r.ranker.SinceStart().Total.Calls > 0 {
			t.Errorf("%s: %d %q, %v calls counted; want %d", name, response.Code, body, r.ranker.SinceStart().Total.Calls, c.want)
		}
	}
}

func TestGRPCStatusCodes(t *testing.T) {
	r := newReceiver(testLimit)
	server := httptest.NewUnstartedServer(r.GRPC())
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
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
	if calls := r.ranker.SinceStart().Total.Calls; calls != 1 {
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
		ranking := r.ranker.SinceStart()
		if _, err := json.Marshal(ranking); err != nil || !utf8.ValidString(ranking.Text(10)) || (response.Code != 200 && ranking.Total.Calls > 0) {
			t.Errorf("status %d, %v, %+v", response.Code, err, ranking)
		}
	})
}

// BenchmarkProtobuf sends a real capture, of which about half the spans are calls, in batches of 500 or so.
func BenchmarkProtobuf(b *testing.B) {
	body := bytes.Repeat(asProtobuf(b, capture(b, "otelpgx.json")), 8)
	traces, _ := decodeProtobuf(body, DefaultMaxBytes)
	r := newReceiver(DefaultMaxBytes)
	b.ReportAllocs()
	for b.Loop() {
		if response := post(r, protobufType, "", body); response.Code != http.StatusOK {
			b.Fatal(response.Body)
		}
	}
	b.ReportMetric(float64(b.N*traces.SpanCount())/b.Elapsed().Seconds(), "spans/s")
}
