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

// A fieldMode is how much diagnose may do, and the score that it must reach.
type fieldMode struct {
	name, roles string
	args        []string
	// settings are the server's.
	settings []string
	// exporter takes the fix from a running exporter, in place of diagnose.
	exporter bool
	// Of 20 curable cases, 6 uncured are 14 cured.
	maxUncured, maxUseless int
}

var fieldModes = []fieldMode{
	{name: "pg_monitor", roles: "pg_monitor", maxUncured: 6, maxUseless: 2},
	{name: "prove", roles: "pg_monitor, pg_read_all_data", args: []string{"--prove"}, maxUncured: 1},
}

// fieldCases reads a directory of testdata, and reports whether it did: $PGFLATLINE_TEST_FIELD names other cases, of which no score is required.
func fieldCases(t *testing.T, set string) (cases []testenv.FieldCase, own bool) {
	t.Helper()
	if major := testenv.StartPostgres(t).Major; major < 15 {
		t.Skipf("the field cases need PostgreSQL 15 or later, not %d", major)
	}
	if dir := os.Getenv("PGFLATLINE_TEST_FIELD"); dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(testenv.RepoRoot(t), dir)
		}
		return testenv.FieldCases(t, dir), false
	}
	return testenv.FieldCases(t, filepath.Join(testenv.RepoRoot(t), "testdata", set)), true
}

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

func TestFieldCases(t *testing.T) { scoreFieldCases(t, "field", fieldModes) }

func TestReportedCases(t *testing.T) { scoreFieldCases(t, "reported", fieldModes) }

func scoreFieldCases(t *testing.T, set string, modes []fieldMode) {
	cases, own := fieldCases(t, set)
	complain := (*testing.T).Logf
	if own {
		complain = (*testing.T).Errorf
	}
	var mu sync.Mutex
	results := map[string][]fieldResult{}
	eachFieldCase(t, cases, func(t *testing.T, c testenv.FieldCase) {
		for _, mode := range modes {
			if c.Healthy() && (mode.args != nil || mode.exporter) {
				continue // without a finding there is nothing to prove or advise on
			}
			t.Run(mode.name, func(t *testing.T) {
				result := mode.try(t, c)
				t.Log(result)
				for _, fault := range result.faults {
					complain(t, "%s", fault)
				}
				mu.Lock()
				defer mu.Unlock()
				results[mode.name] = append(results[mode.name], result)
			})
		}
	})

	allCurable := len(slices.DeleteFunc(slices.Clone(cases), func(c testenv.FieldCase) bool { return c.ReferenceFix == nil }))
	for _, mode := range modes {
		ran, count := 0, map[fieldOutcome]int{}
		for _, result := range results[mode.name] {
			if result.ReferenceFix != nil {
				ran++
				count[result.outcome]++
			}
		}
		scored := ran - count[outcomeCheap]
		t.Logf("%s: cured %d of %d curable cases: %v", mode.name, count[outcomeCured], scored, count)
		if own && ran == allCurable && (count[outcomeCured] < scored-mode.maxUncured || count[outcomeUseless] > mode.maxUseless) {
			t.Errorf("%s: want at least %d cured and at most %d useless", mode.name, scored-mode.maxUncured, mode.maxUseless)
		}
	}
}

// try gives the case a server of its own, so that no other case's transactions or fixes can reach it.
func (mode fieldMode) try(t *testing.T, c testenv.FieldCase) fieldResult {
	pg := testenv.StartPostgres(t, mode.settings...)
	pg.Exec(t, "postgres", "CREATE ROLE operator LOGIN PASSWORD 'operator' IN ROLE "+mode.roles)
	result := fieldResult{LoadedCase: c.Load(t, pg), storedText: slices.Contains(mode.settings, "track_activities=off")}
	client := result.NewClient(t)
	result.before = client.PagesPerCall(t)
	var report cliReport
	client.PollDuring(t, func() {
		if mode.exporter {
			report = adviceOfExporter(t, pg.DSNAs("operator", "operator", "postgres"), result.before >= cheapPages, mode.args)
			return
		}
		// The tables' counters are up to a second late. In a shorter window they would disagree with the statement's.
		report = runReport(t, append([]string{"diagnose", "--window=4s", "--dsn", pg.DSNAs("operator", "operator", "postgres"),
			"--databases.include", regexp.QuoteMeta(c.Name)}, mode.args...)...)
	})
	client.Close(t)
	if report.exitCode == 2 {
		result.fault("diagnose failed:\n%s", report.output)
	}

	found := slices.IndexFunc(report.Findings, func(f cliFinding) bool { return f.User == c.Name })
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
		result.judgeFix(t)
	}
	return result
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
