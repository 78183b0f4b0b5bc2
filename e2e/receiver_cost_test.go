//go:build bench

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/pgflatline/pgflatline/internal/otlp"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// BenchmarkReceiverMemory sends one exporter the largest requests that it takes, many at once, and reports its peak after each kind.
func BenchmarkReceiverMemory(b *testing.B) {
	address := testenv.FreeAddress(b)
	exporter := testenv.StartExporter(b, "--config.file", writeFile(b, "none.yaml", "targets: []"), "--otlp.http-address", address)
	capture, _ := os.ReadFile("../internal/otlp/testdata/otelpgx.json")
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(capture)
	if err != nil {
		b.Fatal(err)
	}
	batch, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	batch = bytes.Repeat(batch, otlp.DefaultMaxBytes/len(batch))
	zipped := func(items string) []byte {
		var out bytes.Buffer
		writer := gzip.NewWriter(&out)
		fmt.Fprintf(writer, `{"resourceSpans":[{"scopeSpans":[{"spans":[%snull]}]}]}`, items)
		writer.Close()
		return out.Bytes()
	}
	var distinct strings.Builder
	for n := 0; distinct.Len() < 15<<20; n++ {
		fmt.Fprintf(&distinct, `{"attributes":[{"key":"db.statement","value":{"stringValue":"SELECT\n%s FROM t%d"}}]},`, strings.Repeat("a, ", 300), n)
	}
	encoder, _ := zstd.NewWriter(nil)
	type kind struct {
		name, format, encoding string
		body                   []byte
		senders                int
	}
	kinds := []kind{
		{"3 million nulls", "json", "gzip", zipped(strings.Repeat("null,", 3_000_000)), 8},
		{"16 MB batches", "x-protobuf", "", batch, 16},
		{"in zstd", "x-protobuf", "zstd", encoder.EncodeAll(batch, nil), 16},
		{"in snappy", "x-protobuf", "snappy", snappy.Encode(nil, batch), 16},
		{"distinct texts", "json", "gzip", zipped(distinct.String()), 8},
		{"one 15 MB text", "json", "gzip", zipped(`{"attributes":[{"key":"db.statement","value":{"stringValue":"SELECT` + strings.Repeat(`\n1,`, 15<<18) + `"}}]},`), 8},
		{"a flood", "x-protobuf", "", batch, 400},
	}
	send := func(name string, kinds ...kind) {
		var mu sync.Mutex
		var senders sync.WaitGroup
		statuses := map[int]int{}
		for _, k := range kinds {
			for range k.senders {
				senders.Go(func() {
					request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, "http://"+address+"/v1/traces", bytes.NewReader(k.body))
					request.Header = http.Header{"Content-Type": {"application/" + k.format}, "Content-Encoding": {k.encoding}}
					status := 0 // the connection was closed
					if response, err := http.DefaultClient.Do(request); err == nil {
						status = response.StatusCode
						response.Body.Close()
					}
					mu.Lock()
					defer mu.Unlock()
					statuses[status]++
				})
			}
		}
		senders.Wait()
		fmt.Printf("  %-18s peak so far %4.0f MB   statuses %v\n", name, peakMB(exporter.PID()), statuses)
	}
	for _, k := range kinds {
		send(k.name, k)
	}
	send("all at once", kinds...)
}
