package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A fieldMode is how much diagnose may do. Its name is its key in uncured.
type fieldMode struct {
	name, roles string
	// weakerThan names a mode whose uncured cases are this one's too.
	weakerThan string
	args       []string
	// settings are the server's.
	settings []string
	// exporter takes the fix from a running exporter, in place of diagnose.
	exporter bool
}

var fieldModes = []fieldMode{
	{name: "pg_monitor", roles: "pg_monitor"},
	{name: "prove", roles: "pg_monitor, pg_read_all_data", args: []string{"--prove"}},
}

// quickCases are those that `make test` runs: each protocol, each kind of fix, and a healthy poll.
var quickCases = []string{
	"always_true_conditions", "cached_plan_after_fix", "function_not_exists_earlier", "future_backlog_priority_first",
	"limit_without_order_cleanup", "recursive_lock_dead_rows", "update_from_future_rows", "update_from_partial_ok",
	"join_planned_on_old_statistics", "row_cursor_over_partitions",
}

// fieldCases reads directories, which may be relative to the repository.
func fieldCases(t *testing.T, dirs ...string) (cases []testenv.FieldCase) {
	t.Helper()
	if major := testenv.StartPostgres(t).Major; major < 15 {
		t.Skipf("the field cases need PostgreSQL 15 or later, not %d", major)
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(testenv.RepoRoot(t), dir)
		}
		cases = append(cases, testenv.FieldCases(t, dir)...)
	}
	return cases
}

const fieldDir, reportedDir = "testdata/field", "testdata/reported"

// eachFieldCase runs a subtest for each case. They mostly wait, so more run at once than t.Parallel would allow.
func eachFieldCase(t *testing.T, cases []testenv.FieldCase, test func(*testing.T, testenv.FieldCase)) {
	const atOnce = 4
	slots := make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for _, c := range cases {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(c.Name, func(t *testing.T) { test(t, c) })
		})
	}
	running.Wait()
}

// TestFieldCases runs quickCases, or every case in the directory $PGFLATLINE_TEST_FIELD. Cases that are not ours are only scored.
func TestFieldCases(t *testing.T) {
	t.Parallel()
	if dir := filepath.Clean(os.Getenv("PGFLATLINE_TEST_FIELD")); dir != "." {
		ours := strings.TrimPrefix(dir, testenv.RepoRoot(t)+"/")
		scoreFieldCases(t, fieldCases(t, dir), fieldModes, ours == fieldDir || ours == reportedDir)
		return
	}
	cases := slices.DeleteFunc(fieldCases(t, fieldDir, reportedDir), func(c testenv.FieldCase) bool { return !slices.Contains(quickCases, c.Name) })
	if len(cases) != len(quickCases) {
		t.Fatalf("only %d of the cases %v exist", len(cases), quickCases)
	}
	scoreFieldCases(t, cases, fieldModes, true)
}

// scoreFieldCases tries each case in each mode. With strict, a fault or an outcome that uncured does not allow fails the test.
func scoreFieldCases(t *testing.T, cases []testenv.FieldCase, modes []fieldMode, strict bool) {
	complain := (*testing.T).Logf
	if strict {
		complain = (*testing.T).Errorf
	}
	var mu sync.Mutex
	scores := map[string]*fieldScore{}
	for _, mode := range modes {
		scores[mode.name] = &fieldScore{outcomes: map[fieldOutcome]int{}}
	}
	eachFieldCase(t, cases, func(t *testing.T, c testenv.FieldCase) {
		for _, mode := range modes {
			if c.Healthy() && (mode.args != nil || mode.exporter) {
				continue // without a finding there is nothing to prove or advise on
			}
			t.Run(mode.name, func(t *testing.T) {
				result := mode.try(t, c)
				t.Log(result)
				if strict {
					result.checkOutcome(t, mode)
				}
				for _, fault := range result.faults {
					complain(t, "%s", fault)
				}
				mu.Lock()
				defer mu.Unlock()
				scores[mode.name].add(result)
			})
		}
	})
	for _, mode := range modes {
		t.Logf("%s: %v", mode.name, scores[mode.name])
	}
}

// checkOutcome requires a cure, or what uncured has in its place. Where only a rewrite helps, it requires a finding.
func (r *fieldResult) checkOutcome(t *testing.T, mode fieldMode) {
	const scoredOn = 15
	if r.Healthy() || (r.outcome == outcomeCheap && r.Server.Major > scoredOn) {
		return
	}
	want, listed := uncured[mode.name][r.Name]
	if !listed {
		want, listed = uncured[mode.weakerThan][r.Name]
	}
	switch {
	case listed && r.outcome == outcomeCured:
		t.Logf("cured, though uncured lists it as %q", want)
	case !listed && r.ReferenceFix == nil:
		want = outcomeUseless
	case !listed:
		want = outcomeCured
	}
	worstFirst := []fieldOutcome{outcomeUseless, outcomeNoAdvice, outcomeHelped, outcomeCured}
	if slices.Index(worstFirst, r.outcome) < slices.Index(worstFirst, want) {
		r.fault("the outcome is %q, and must be %q or better", r.outcome, want)
	}
}

// try gives the case a server of its own, so that no other case's transactions or fixes can reach it.
func (mode fieldMode) try(t *testing.T, c testenv.FieldCase) fieldResult {
	pg := testenv.StartPostgres(t, mode.settings...)
	pg.Exec(t, "postgres", "CREATE ROLE operator LOGIN PASSWORD 'operator' IN ROLE "+mode.roles)
	result := fieldResult{LoadedCase: c.Load(t, pg), storedText: slices.Contains(mode.settings, "track_activities=off"), proving: slices.Contains(mode.args, "--prove")}
	client := result.NewClient(t)
	result.before = client.PagesPerCall(t)
	report := mode.watch(t, &result, client)
	client.Close(t)
	if report.exitCode == 2 {
		result.fault("diagnose failed:\n%s", report.output)
	}

	found := result.indexIn(t, report)
	switch {
	case c.Healthy() && report.exitCode == 0 && len(report.Findings)+len(report.UnexplainedReads) == 0:
		result.outcome = outcomeQuiet
	case c.Healthy():
		result.outcome = outcomeFalseAlarm
		result.fault("a healthy poll is reported:\n%s", report.output)
	case result.before < cheapPages:
		result.outcome = outcomeCheap
	case found < 0:
		result.outcome = outcomeNotFound
	default:
		result.finding = report.Findings[found]
		result.judgeCause()
		result.judgeFix(t)
	}
	return result
}

// indexIn returns the place of the poll's finding, or -1. The other statements have the same role, and may be findings too.
func (r *fieldResult) indexIn(t *testing.T, report cliReport) int {
	others := otherQueryIDs(t, r.LoadedCase)
	return slices.IndexFunc(report.Findings, func(f cliFinding) bool { return f.User == r.Name && !slices.Contains(others, f.QueryID) })
}

// watch reports on the running case. Silence about a client that could not keep its rate says nothing, so that is watched again, for longer.
func (mode fieldMode) watch(t *testing.T, r *fieldResult, client *testenv.FieldClient) (report cliReport) {
	const enoughOfRate = 0.9
	dsn := r.Server.DSNAs("operator", "operator", "postgres")
	// The tables' counters are up to a second late. In a shorter window they would disagree with the statement's.
	for _, window := range []string{"4s", "8s", "16s"} {
		share := client.PollDuring(t, func() {
			if mode.exporter {
				report = adviceOfExporter(t, dsn, r.before >= cheapPages, mode.args)
				return
			}
			report = runReport(t, append([]string{"diagnose", "--window=" + window, "--dsn", dsn, "--databases.include", regexp.QuoteMeta(r.Name)}, mode.args...)...)
		})
		if share >= enoughOfRate || r.indexIn(t, report) >= 0 || mode.exporter {
			break
		}
		t.Logf("in a window of %s the client reached only %.0f%% of its rate", window, 100*share)
	}
	return report
}

func adviceOfExporter(t *testing.T, dsn string, costly bool, args []string) (report cliReport) {
	if !costly {
		return report
	}
	exporter := testenv.StartExporter(t, append([]string{"--dsn", dsn}, args...)...)
	for _, f := range awaitFindings(t, exporter, "/metrics", "advice", func(l apiFindings) bool { return len(l.Findings) > 0 && !l.Findings[0].AdvicePending }).Findings {
		report.Findings = append(report.Findings, f.cliFinding)
	}
	return report
}

func (r fieldResult) String() string {
	line := fmt.Sprintf("%s: %s, %.0f pages", r.Name, r.outcome, r.before)
	if r.after != nil {
		line += fmt.Sprintf(" before, %.0f after", *r.after)
	}
	if r.neededSetLocal {
		line += ", with SET LOCAL"
	}
	if r.finding.User == "" {
		return line
	}
	var causes []string
	for _, cause := range r.finding.Causes {
		causes = append(causes, cause.Code)
	}
	fix := r.finding.Fix
	return fmt.Sprintf("%s; causes %v; sql [%s]; query changes %v; proved %t; notes %q",
		line, causes, strings.Join(fix.SQL, "; "), fix.QueryChanges, fix.Proved, r.finding.Notes)
}
