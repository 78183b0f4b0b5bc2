package otlp

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func TestASummaryOrAProcedureCountsWithoutItsValues(t *testing.T) {
	const summary, procedure = "db.query.summary", "db.stored_procedure.name"
	for want, attributes := range map[string][]string{
		"SELECT orders shop.items": {summary, "SELECT orders shop.items"},
		"INSERT orders":            {summary, "BATCH INSERT orders"},
		"get user by id":           {summary, "get user by id"},
		"get user …":               {summary, "get user canary@example.com"},
		"get name …":               {summary, `get name \"canary\"`},
		`SELECT "Orders"`:          {summary, `SELECT \"Orders\"`},
		"get order …":              {summary, "get order 42 canary"},
		"SELECT t WHERE a …":       {summary, "SELECT t WHERE a = 'canary'"},
		"…":                        {summary, "session:canary"},
		"CALL shop.settle":         {procedure, "shop.settle"},
		"CALL settle …":            {procedure, "settle(canary, 'canary')"},
		"SELECT text":              {summary, "SELECT summary", "db.statement", "SELECT text", procedure, "p"},
	} {
		q := ranked(t, request("", append(attributes, "db.system.name", "postgresql")...))[0]
		if joins := q.Fingerprint == sqltext.FingerprintOf(want); q.Text != want || q.Calls != 1 || q.Fingerprint == 0 || joins != (want == "SELECT text") {
			t.Errorf("want %q: %+v", want, q)
		}
	}
	for _, system := range []string{"", "redis"} {
		if q := ranked(t, request("", summary, "SELECT canary", "db.system.name", system))[0]; q.Text != "" || q.Calls != 1 {
			t.Errorf("%q: %+v", system, q)
		}
	}
}

func TestABatchIsAsManyCallsAsItsSize(t *testing.T) {
	for size, want := range map[string]float64{`5.0`: 10, `"1e2"`: 200, `1`: 2, `0`: 2, `-3`: 2, `9e18`: 2e6} {
		for _, key := range []string{"db.query.text", "db.query.summary"} {
			body := bytes.Replace(request("ot=th:8", key, "SELECT a"), []byte(`"attributes":[`),
				[]byte(`"attributes":[{"key":"db.operation.batch.size","value":{"intValue":`+size+`}},`), 1)
			if q := ranked(t, body)[0]; q.Calls != want || math.Abs(q.Seconds-0.002) > 1e-9 || math.Abs(q.P50*want-0.002) > 1e-9 {
				t.Errorf("%s of size %s: %+v", key, size, q)
			}
		}
	}
}

func TestTimesWithAnExponentAreExact(t *testing.T) {
	body := strings.NewReplacer(`"1000"`, `1.798e18`, `"1001000"`, `"1.798000000000000007E+18"`).Replace(string(request("", "db.statement", "SELECT 1")))
	if q := ranked(t, []byte(body))[0]; q.Seconds != 7e-9 {
		t.Errorf("%+v", q)
	}
}

func FuzzInteger(f *testing.F) {
	for seed := range strings.FieldsSeq(`5 5.0 -5.00 5.5 1.798e18 1798000000000000001.0 50e-1 5e-1 -0.0 0e999 1e999999999999 1e-99999
		18446744073709551615.0 1.8446744073709551616e19 -9.223372036854775808e18 -9223372036854775809 0x10 1_0 NaN 1e .5`) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, number string) {
		got, ok := parseInteger(number)
		_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
		if len(number) > maxNumberBytes || len(exponent) > 5 || !json.Valid([]byte(number)) {
			return
		}
		want, whole := new(big.Rat).SetString(number)
		whole = whole && want.IsInt() && (want.Num().IsInt64() || want.Num().IsUint64())
		if ok != whole || (ok && got != want.Num().Int64()) {
			t.Errorf("%s gave %d, %v", number, got, ok)
		}
	})
}

func TestEveryErrorIsAStatusInTheRequestsEncoding(t *testing.T) {
	r := newReceiver(testLimit)
	for sent, answered := range map[string]string{protobufType: protobufType, jsonType: jsonType, "text/plain": jsonType} {
		for _, c := range []struct {
			handler      http.Handler
			method, path string
			want         int
		}{
			{r.HTTP(), http.MethodPost, "/v1/traces", map[bool]int{true: 400, false: 415}[sent == answered]},
			{r.HTTP(), http.MethodPut, "/v1/traces", 405},
			{r.HTTP(), http.MethodPost, "/v1/logs", 404},
			{r.GRPC(), http.MethodPost, "/v1/traces", 415},
		} {
			request, response := httptest.NewRequest(c.method, c.path, strings.NewReader("\xff")), httptest.NewRecorder()
			request.Header.Set("Content-Type", sent)
			c.handler.ServeHTTP(response, request)
			answer, unmarshal := status.New(codes.OK, "").Proto(), proto.Unmarshal
			if answered == jsonType {
				unmarshal = protojson.Unmarshal
			}
			err := unmarshal(response.Body.Bytes(), answer)
			if err != nil || response.Code != c.want || response.Header().Get("Content-Type") != answered || answer.GetCode() == 0 || answer.GetMessage() == "" {
				t.Errorf("%s %s in %s: %d %q, %v", c.method, c.path, sent, response.Code, response.Body, err)
			}
		}
	}
}
