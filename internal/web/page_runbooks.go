package web

import (
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
)

// runbook is the link to an alert's runbook.
func runbook(alert string) string { return "docs/runbooks.md#pgflatline" + strings.ToLower(alert) }

// Runbook is empty for a finding that has cleared.
func (r findingRow) Runbook() string {
	switch {
	case r.Reads != nil:
		return runbook("UnexplainedReads")
	case r.Finding.Class == "":
		return ""
	}
	return runbook(strings.ReplaceAll(string(r.Finding.Class), "_", "") + "Poll")
}

// Runbook is empty for a queue that is well.
func (r queueRow) Runbook() string {
	switch {
	case r.Behind():
		return runbook("Queue" + string(r.State))
	case r.IdlePolling != nil:
		return runbook("IdlePolling")
	}
	return ""
}

func blindRunbook(c detect.BlindCondition) string {
	if c.Reason == detect.Unreachable {
		return runbook("ServerDown")
	}
	return runbook("Blind")
}
