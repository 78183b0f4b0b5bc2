package e2e

import (
	"encoding/json"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A cliReport is what a script sees of diagnose or explain with --format=json.
type cliReport struct {
	Findings         []cliFinding `json:"findings"`
	UnexplainedReads []any        `json:"unexplained_reads"`
	Warnings         []string     `json:"warnings"`

	exitCode int
	// output has standard error too.
	output string
}

type cliFinding struct {
	QueryID string `json:"queryid"`
	User    string `json:"user"`
	Query   string `json:"query"`
	Causes  []struct {
		Code     string `json:"code"`
		Evidence string `json:"evidence"`
	} `json:"causes"`
	Fix   cliFix   `json:"fix"`
	Notes []string `json:"notes"`
}

type cliFix struct {
	Status       string   `json:"status"`
	SQL          []string `json:"sql"`
	Undo         []string `json:"undo"`
	Advice       []string `json:"advice"`
	QueryChanges []struct {
		From string `json:"from"`
		To   string `json:"to"`
	} `json:"query_changes"`
	OtherStatements []struct {
		QueryID     string  `json:"queryid"`
		PagesBefore float64 `json:"pages_before"`
		PagesAfter  float64 `json:"pages_after"`
	} `json:"other_statements"`
	Proved     bool `json:"proved"`
	Sampled    bool `json:"sampled"`
	CopiedRows int  `json:"copied_rows"`
}

// runReport runs diagnose or explain to its end. After an error the report may have only the exit code and the output.
func runReport(t *testing.T, args ...string) cliReport {
	t.Helper()
	process := testenv.StartProcess(t, nil, testenv.Binary(t), append(args, "--format=json")...)
	report := cliReport{exitCode: process.Wait()}
	report.output = process.Output()
	if err := json.Unmarshal([]byte(process.Stdout()), &report); err != nil && report.exitCode != 2 {
		t.Fatalf("exit %d, %v:\n%s", report.exitCode, err, report.output)
	}
	return report
}
