package web

import (
	"strings"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Files is the state of the files that SIGHUP reloads.
type Files struct {
	// Accept is the accept file's path, or empty if there is none.
	Accept string
	// PID is the process to signal.
	PID int
	// ReloadError is why the last reload failed, if it did.
	ReloadError error
}

// ReloadProblems has a line for each file that is at fault.
func (f Files) ReloadProblems() (problems []string) {
	if f.ReloadError != nil {
		for line := range strings.SplitSeq(f.ReloadError.Error(), "\n") {
			problems = append(problems, sqltext.Printable(line))
		}
	}
	return problems
}

// An AcceptOffer is an entry for the accept file, and where to put it.
type AcceptOffer struct {
	report.Acceptance
	Files
}

// Offer says how to accept a row's subject.
func (f Files) Offer(a report.Acceptance) AcceptOffer { return AcceptOffer{a, f} }
