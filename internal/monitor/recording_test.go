package monitor_test

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
)

// A recording is what a real server answered while a monitor watched one workload.
type recording struct {
	// Workload is a hash of the workload's definition.
	Workload string
	Start    time.Time
	Major    int
	Encoding string
	// Answers has, under each answerKey, the rows of each time that the query was sent. The last answer also serves later times.
	Answers map[string][]rows

	mu sync.Mutex
	// scrape counts the collections.
	scrape int
	// connected is set once a replay has used the persistent connection.
	connected bool
}

type rows [][][]byte

func hashOf(values ...any) string {
	encoded, _ := json.Marshal(values)
	return fmt.Sprintf("%.6x", sha256.Sum256(encoded))
}

var numberArray = regexp.MustCompile(`^\{[-0-9,]+\}$`)

// answerKey ignores the order in an array of IDs, which may be that of a map.
func (r *recording) answerKey(database string, query postgres.Query) string {
	args := slices.Clone(query.Args)
	for i, arg := range args {
		if numberArray.MatchString(arg) {
			args[i] = fmt.Sprint(slices.Sorted(strings.SplitSeq(strings.Trim(arg, "{}"), ",")))
		}
	}
	return fmt.Sprint(r.scrape, " ", hashOf(database, strings.Fields(query.SQL), args))
}

func (r *recording) nextScrape() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scrape++
}

func loadRecording(t *testing.T, w workload) *recording {
	t.Helper()
	file, err := os.Open(w.recordingPath())
	if err != nil {
		t.Fatalf("%v: run `make record`", err)
	}
	defer file.Close()
	r := &recording{}
	content, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(content).Decode(r)
	}
	if err != nil || r.Workload != w.hash() {
		t.Fatalf("%s is damaged or out of date (%v): run `make record`", w.recordingPath(), err)
	}
	return r
}

// A replay is a monitor.Reader that answers from a recording. A query that was not recorded fails the test.
type replay struct {
	t         *testing.T
	recording *recording
	// database is empty for the DSN's.
	database string
}

func (r replay) WithConn(_ context.Context, use func(*postgres.Session) error) error {
	r.recording.connected = true
	return use(postgres.NewSession(r))
}

func (r replay) WithDatabase(_ context.Context, database string, use func(*postgres.Session) error) error {
	r.database = database
	return use(postgres.NewSession(r))
}

func (r replay) WithKeptConn(ctx context.Context, database string, use func(*postgres.Session) error) error {
	return r.WithDatabase(ctx, database, use)
}

func (r replay) WithSpareConn(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error {
	return r.WithDatabase(ctx, database, func(session *postgres.Session) error { return use(ctx, session) })
}

func (r replay) Send(_ context.Context, queries []postgres.Query, each func(int, [][]byte)) error {
	r.recording.mu.Lock()
	defer r.recording.mu.Unlock()
	for i, query := range queries {
		if query.Each == nil {
			continue
		}
		key := r.recording.answerKey(r.database, query)
		answers := r.recording.Answers[key]
		if len(answers) == 0 {
			r.t.Errorf("scrape %d sends a query that was not recorded: run `make record`\n%s\n%q", r.recording.scrape, query.SQL, query.Args)
			return os.ErrNotExist
		}
		for _, row := range answers[0] {
			each(i, row)
		}
		if len(answers) > 1 {
			r.recording.Answers[key] = answers[1:]
		}
	}
	return nil
}

func (r replay) Major() int       { return r.recording.Major }
func (replay) PID() int64         { return 0 }
func (r replay) Encoding() string { return r.recording.Encoding }
func (replay) Closed() bool       { return false }
func (r replay) Connected() bool  { return r.recording.connected }
func (replay) EndKeptConn() bool  { return false }
func (replay) EndSpareConn()      {}
func (replay) Disconnect()        {}
func (replay) Close()             {}
