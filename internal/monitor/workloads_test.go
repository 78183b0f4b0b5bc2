package monitor_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/adviser"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A workload is a scenario, a field case or a reported case.
type workload struct {
	testenv.FieldCase
	set     string
	flagged func(major int) bool
}

func allWorkloads(t *testing.T) (all []workload) {
	for _, s := range testenv.Scenarios(t) {
		c := testenv.FieldCase{Name: s.Name, Poll: s.Poll, Setup: s.Setup, Hold: s.Hold, Rate: s.Rate, Protocol: "simple"}
		all = append(all, workload{c, "scenarios", s.Flagged})
	}
	for _, set := range []string{"field", "reported"} {
		for _, c := range testenv.FieldCases(t, filepath.Join(testenv.RepoRoot(t), "testdata", set)) {
			all = append(all, workload{c, set, func(int) bool { return !c.Healthy() }})
		}
	}
	return all
}

func (w workload) String() string { return w.set + "/" + w.Name }

func (w workload) recordingPath() string { return filepath.Join("testdata", w.set, w.Name+".json.gz") }

func (w workload) hash() string { return hashOf(w.Poll, w.Setup, w.Hold, w.Protocol, w.Params, w.Rate) }

// scrapes span more than the default window, and more readings than unexplained reads need in order to show.
const scrapes = 5

// interval is the time between scrapes and the calls in it. A rare statement is scraped rarely, so that it has calls to be judged by.
func (w workload) interval() (length time.Duration, calls int) {
	n := max(math.Ceil(10*w.Rate), detect.DefaultThresholds().MinCalls)
	return time.Duration(n / w.Rate * float64(time.Second)), int(n)
}

// expectVerdict watches a workload with the default options. From the second scrape on, every verdict must be right.
// With advised, the exporter's adviser sees the last interval, and the finding's causes are returned.
func (w workload) expectVerdict(t *testing.T, dsn string, reader monitor.Reader, start time.Time, flagged, advised bool, send func(calls int)) (causes []advise.Code) {
	m := watch(t, dsn, func(o *monitor.Options) { o.Reader, o.Clock = reader, clockAt(start) })
	m.step = 0
	length, calls := w.interval()
	m.healthy()
	for scrape := 1; scrape < scrapes; scrape++ {
		if advised && scrape == scrapes-1 {
			adviser.Start(m.Monitor)
		}
		send(calls)
		m.advance(length)
		snapshot := m.healthy()
		if len(snapshot.Blind)+len(snapshot.Unexplained)+len(snapshot.Cleared) > 0 || snapshot.NeedsAttention() != flagged || len(snapshot.Found) > 1 {
			t.Fatalf("scrape %d: want flagged = %t, got:\n%s\nblind: %v", scrape, flagged, describe(snapshot), snapshot.Blind)
		}
		// A healthy statement is quiet because it was judged, and not because it was missed.
		if !slices.ContainsFunc(snapshot.Statements.Exported, func(s monitor.Statement) bool {
			return s.RoleName == w.Name && s.Text.Fingerprint != 0 && s.Window.Pages() > 0 && (s.Class != "") == flagged &&
				math.Abs(s.Window.PerSecond(s.Window.Calls)/w.Rate-1) < 0.001
		}) {
			t.Fatalf("scrape %d: no statement has the client's rate of %v: %+v", scrape, w.Rate, snapshot.Statements.Exported)
		}
		if flagged && snapshot.Found[0].Source.Table == "" {
			t.Fatalf("scrape %d: the finding names no table:\n%s", scrape, describe(snapshot))
		}
	}
	if !advised {
		return nil
	}
	testenv.Eventually(t, "advice", func() error {
		if m.Latest().Found[0].AdvicePending {
			return errors.New("it is pending")
		}
		return nil
	})
	for _, cause := range m.Latest().Found[0].Advice.Causes {
		causes = append(causes, cause.Code)
	}
	return causes
}

// replay runs in a bubble, where the adviser's pauses take no time.
func (w workload) replay(t *testing.T, advised bool) (causes []advise.Code) {
	r := loadRecording(t, w)
	synctest.Test(t, func(t *testing.T) {
		flagged := w.flagged(r.Major)
		causes = w.expectVerdict(t, "postgres://monitor@localhost/postgres", replay{t: t, recording: r}, r.Start, flagged, flagged && advised, func(int) {
			synctest.Wait()
			r.nextScrape()
		})
	})
	return causes
}

func TestRecordedWorkloadsGetTheRightVerdict(t *testing.T) {
	t.Parallel()
	workloads := allWorkloads(t)
	if files, _ := filepath.Glob("testdata/*/*.json.gz"); len(files) != len(workloads) {
		t.Errorf("%d recordings of %d workloads: run `make record`", len(files), len(workloads))
	}
	for _, w := range workloads {
		t.Run(w.String(), func(t *testing.T) { w.replay(t, false) })
	}
}

var update = flag.Bool("update", false, "rewrite testdata/causes.txt")

func TestRecordedWorkloadsGetTheirCauses(t *testing.T) {
	t.Parallel()
	const path = "testdata/causes.txt"
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, w := range allWorkloads(t) {
		t.Run(w.String(), func(t *testing.T) {
			if causes := w.replay(t, true); causes != nil {
				fmt.Fprintln(&got, w, causes)
			}
		})
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("the causes differ from %s; if they are right, run this test with -update:\n%s", path, diff)
	}
}
