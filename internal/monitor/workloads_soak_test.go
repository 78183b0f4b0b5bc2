//go:build soak

package monitor_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

var record = flag.Bool("record", false, "save the servers' answers under testdata")

func TestSoakLiveWorkloadsGetTheRightVerdict(t *testing.T) {
	if major := testenv.StartPostgres(t).Major; major < 15 {
		t.Skipf("statistics can be flushed at will from PostgreSQL 15, not on %d", major)
	}
	for _, w := range allWorkloads(t) {
		t.Run(w.String(), func(t *testing.T) {
			t.Parallel()
			pg := testenv.StartPostgres(t, "autovacuum=off")
			client, dsn := w.Load(t, pg).NewClient(t), pg.MonitorDSN(t)
			flagged := w.flagged(pg.Major)
			if pages := client.PagesPerCall(t); flagged && w.set != "scenarios" && pages < detect.DefaultThresholds().PagesPerWork && !*record {
				t.Skipf("this version's planner needs only %.0f pages", pages)
			}
			if length, _ := w.interval(); w.Hold != nil {
				// The server dates a held snapshot by its own clock, and one counts only if it is older than the window.
				expectNumber(t, pg.Connect(t, "postgres"), fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE now() - xact_start > '%f s'", length.Seconds()), 1)
			}
			client.Poll(t, 1)
			server, err := postgres.NewServer(postgres.Credentials{DSN: dsn})
			if err != nil {
				t.Fatal(err)
			}
			r := &recording{Workload: w.hash(), Start: time.Now().UTC(), Answers: map[string][]rows{}}
			w.expectVerdict(t, dsn, recorder{server, r}, r.Start, flagged, flagged, func(calls int) {
				client.Poll(t, calls)
				r.nextScrape()
			})
			if *record {
				r.save(t, w.recordingPath())
			}
		})
	}
}

func TestSoakTwoHundredDatabasesOnThreeConnections(t *testing.T) { expectThreeConnectionsFor(t, 200) }

func (r *recording) save(t *testing.T, path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, answers := range r.Answers {
		for len(answers) > 1 && reflect.DeepEqual(answers[len(answers)-1], answers[len(answers)-2]) {
			answers = answers[:len(answers)-1]
		}
		r.Answers[key] = answers
	}
	var content bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&content, gzip.BestCompression)
	if err := errors.Join(json.NewEncoder(compressor).Encode(r), compressor.Close(),
		os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, content.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// A recorder is a monitor.Reader that keeps a real server's answers.
type recorder struct {
	*postgres.Server
	recording *recording
}

func (r recorder) session(live *postgres.Session, database string) *postgres.Session {
	return postgres.NewSession(recordedConn{live, r.recording, database})
}

func (r recorder) WithConn(ctx context.Context, use func(*postgres.Session) error) error {
	return r.Server.WithConn(ctx, func(s *postgres.Session) error { return use(r.session(s, "")) })
}

func (r recorder) WithDatabase(ctx context.Context, database string, use func(*postgres.Session) error) error {
	return r.Server.WithDatabase(ctx, database, func(s *postgres.Session) error { return use(r.session(s, database)) })
}

func (r recorder) WithKeptConn(ctx context.Context, database string, use func(*postgres.Session) error) error {
	return r.WithDatabase(ctx, database, use)
}

func (r recorder) WithSpareConn(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
	return r.Server.WithSpareConn(ctx, database, func(ctx context.Context, s *postgres.Session) error { return use(ctx, r.session(s, database)) })
}

type recordedConn struct {
	postgres.Conn
	recording *recording
	database  string
}

// PID is the replay's, so that the monitor makes the same choices both times.
func (recordedConn) PID() int64 { return 0 }

func (c recordedConn) Send(ctx context.Context, queries []postgres.Query, each func(int, [][]byte)) error {
	answers := make([]rows, len(queries))
	err := c.Conn.Send(ctx, queries, func(query int, values [][]byte) {
		row := make([][]byte, len(values))
		for i, value := range values {
			row[i] = bytes.Clone(value)
		}
		answers[query] = append(answers[query], row)
		each(query, values)
	})
	r := c.recording
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Major, r.Encoding = c.Major(), c.Encoding()
	for i, query := range queries {
		if key := r.answerKey(c.database, query); query.Each != nil && err == nil {
			r.Answers[key] = append(r.Answers[key], answers[i])
		}
	}
	return err
}
