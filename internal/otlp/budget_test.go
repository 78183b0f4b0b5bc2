package otlp

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

func serve(t *testing.T, r *Receiver) (send func(body io.Reader) int) {
	server := httptest.NewUnstartedServer(r.HTTP())
	ConfigureHTTP(server.Config)
	server.Start()
	t.Cleanup(server.Close)
	return func(body io.Reader) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/traces", body)
		request.Header.Set("Content-Type", protobufType)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Error(err)
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestStalledSendersLockNobodyOut(t *testing.T) {
	const stalled = 50
	r := newReceiver(DefaultMaxBytes)
	send, good := serve(t, r), asProtobuf(t, request("", "db.statement", "SELECT 1"))
	var senders sync.WaitGroup
	for range stalled {
		body, writer := io.Pipe()
		defer writer.Close()
		senders.Go(func() {
			if status := send(body); status != http.StatusServiceUnavailable {
				t.Errorf("a stalled sender got %d", status)
			}
		})
		_, _ = writer.Write(good)
	}
	if status := send(bytes.NewReader(bytes.Repeat(good, 2000))); status != http.StatusOK || refused(r, "stalled") > 0 {
		t.Errorf("got %d, after %v stalled senders had gone", status, refused(r, "stalled"))
	}
	senders.Wait()
	if calls := r.Ranker.SinceStart().Total.Calls; calls != 2000 || refused(r, "stalled") != stalled {
		t.Errorf("%v calls, and %v senders counted as stalled", calls, refused(r, "stalled"))
	}
}

func TestRequestsPastTheBudgetTakeTurns(t *testing.T) {
	r := newReceiver(DefaultMaxBytes)
	r.budget.shared = make(chan struct{}, 3)
	send, batch := serve(t, r), bytes.Repeat(asProtobuf(t, request("", "db.statement", "SELECT 1")), 3000)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() { send(bytes.NewReader(batch)) })
	}
	senders.Wait()
	buffered := len(r.budget.shared) + len(r.budget.reserve) + len(r.budget.requests)
	if calls := r.Ranker.SinceStart().Total.Calls; len(batch) < 5*chunkBytes || calls != 8*3000 || buffered > 0 {
		t.Errorf("%v calls from batches of %d bytes; %d parts of the budget are still held", calls, len(batch), buffered)
	}

	r.budget.requests = make(chan struct{})
	if response := post(r, protobufType, "", batch); response.Code != http.StatusServiceUnavailable || response.Header().Get("Retry-After") == "" || refused(r, "busy") != 1 {
		t.Errorf("with no room: %d %v", response.Code, response.Header())
	}
}
