package web

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/crypto/bcrypt"

	"github.com/pgflatline/pgflatline/internal/otlp"
	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

const (
	shortStall = 400 * time.Millisecond
	login      = "Authorization: Basic b3BzOng=\r\n" // ops:x
	// An HTTP/2 preface and empty settings, and a POST to / whose body is to follow.
	http2Start = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	http2Post  = "\x00\x00\x03\x01\x04\x00\x00\x00\x01\x83\x86\x84"
)

// A port is a server that is started as serve starts it.
type port struct {
	address        string
	secured        bool
	opened, closed atomic.Int32
}

func startPort(t *testing.T, secured bool, server *http.Server) *port {
	t.Helper()
	var config string
	if secured {
		cert, key := testenv.Certificate(t, t.TempDir(), "exporter")
		hash, _ := bcrypt.GenerateFromPassword([]byte("x"), bcrypt.MinCost)
		config = filepath.Join(t.TempDir(), "web.yaml")
		if err := os.WriteFile(config, fmt.Appendf(nil, "tls_server_config: {cert_file: %q, key_file: %q}\nbasic_auth_users: {ops: %q}\n", cert, key, hash), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p, bound := &port{address: listener.Addr().String(), secured: secured}, server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		bound(conn, state)
		if counter := map[http.ConnState]*atomic.Int32{http.StateNew: &p.opened, http.StateClosed: &p.closed}[state]; counter != nil {
			counter.Add(1)
		}
	}
	go func() {
		_ = toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: &config}, slog.New(slog.DiscardHandler))
	}()
	t.Cleanup(func() { server.Close() })
	return p
}

// send writes text on a new connection, and then neither writes nor reads.
func (p *port) send(t *testing.T, protocol, text string) {
	t.Helper()
	conn, err := net.Dial("tcp", p.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	var out io.Writer = conn
	if p.secured && text != "" {
		out = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{protocol}})
	}
	if _, err := io.WriteString(out, text); err != nil {
		t.Fatal(err)
	}
}

func (p *port) get(t *testing.T, path string, http2 bool) *http.Response {
	t.Helper()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: http2}}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, map[bool]string{false: "http", true: "https"}[p.secured]+"://ops:x@"+p.address+path, nil)
	response, err := client.Do(request)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	return response
}

func (p *port) expectOpen(t *testing.T, opened, open int32) {
	t.Helper()
	testenv.Eventually(t, "connections to close", func() error {
		if p.opened.Load() != opened || p.closed.Load() != opened-open {
			return fmt.Errorf("%d opened and %d closed, want %d and %d", p.opened.Load(), p.closed.Load(), opened, opened-open)
		}
		return nil
	})
}

func answers(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/endless":
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 32<<10))
		}
	case "/slow":
		select {
		case <-time.After(2 * shortStall):
		case <-r.Context().Done():
			return
		}
	}
	fmt.Fprint(w, "done")
}

func TestStalledAndIdleClientsAreDropped(t *testing.T) {
	receiver := otlp.NewReceiver(spans.New(spans.Options{}), otlp.DefaultMaxBytes)
	for name, kind := range map[string]struct {
		handler   http.Handler
		configure func(*http.Server)
	}{"web": {http.HandlerFunc(answers), func(*http.Server) {}}, "http": {receiver.HTTP(), otlp.ConfigureHTTP}, "grpc": {receiver.GRPC(), otlp.ConfigureGRPC}} {
		for _, secured := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " secured ", secured), func(t *testing.T) {
				t.Parallel()
				server := newServer(kind.handler, clientLimits{shortStall, shortStall, 100})
				kind.configure(server)
				p := startPort(t, secured, server)
				var texts []string
				if name != "grpc" {
					for _, start := range []string{"GET / HTTP/1.1\r\n", "GET /endless HTTP/1.1\r\n" + login, "POST /v1/logs HTTP/1.1\r\n" + login, "OPTIONS * HTTP/1.1\r\n"} {
						for _, end := range []string{"", "\r\n", "Content-Length: 9\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n"} {
							texts = append(texts, start+"Host: a\r\n"+end)
						}
					}
				}
				for _, text := range texts {
					p.send(t, "http/1.1", text)
				}
				for _, text := range []string{"", http2Start, http2Start + http2Post} {
					p.send(t, "h2", text)
				}
				p.expectOpen(t, int32(len(texts)+3), 0)
			})
		}
	}
}

func TestASlowCollectionIsNotAStalledClientButAnUnreadAnswerIs(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP/2 ", http2), func(t *testing.T) {
			t.Parallel()
			p := startPort(t, true, newServer(http.HandlerFunc(answers), clientLimits{shortStall, shortStall, 100}))
			slow, unread := p.get(t, "/slow", http2), p.get(t, "/endless", http2)
			body, err := io.ReadAll(slow.Body)
			if p.expectOpen(t, 2, 0); errors.Join(err, slow.Body.Close()) != nil || string(body) != "done" || (slow.ProtoMajor == 2) != http2 {
				t.Errorf("%s: %q, %v", slow.Proto, body, err)
			}
			unread.Body.Close()
		})
	}
}

func TestStalledClientsAreBoundedAndKeepNoScrapeOut(t *testing.T) {
	for _, secured := range []bool{false, true} {
		p := startPort(t, secured, newServer(http.HandlerFunc(answers), clientLimits{time.Hour, time.Hour, 8}))
		for range 10 {
			for _, text := range []string{"", "GET / HTTP/1.1\r\nHost: a\r\n\r\n", "GET / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n"} {
				p.send(t, "http/1.1", text)
			}
		}
		p.expectOpen(t, 30, 8)
		response := p.get(t, "/", false)
		p.expectOpen(t, 31, 8)
		response.Body.Close()
	}
}
