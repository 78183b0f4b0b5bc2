package report

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

// Before is what a finding that has cleared cost while it lasted.
type Before struct {
	PagesPerCall   float64 `json:"pages_per_call"`
	PagesPerSecond float64 `json:"pages_per_second"`
	BusyCores      float64 `json:"busy_cores"`
}

func (f *Finding) setEnding(m monitor.Finding) {
	b := m.Before
	f.EndedBy, f.Before = m.Ending, &Before{b.PerCall(b.Pages()), b.PagesPerSecond(), b.PerSecond(b.ExecSeconds)}
	if m.Ending == detect.Fixed {
		f.BusyCoresSaved = new(max(f.Before.BusyCores-m.BusyCores(), 0))
	}
}

// EndingTitle says in a few words why a finding has cleared.
func (f Finding) EndingTitle() string {
	switch {
	case f.EndedBy == detect.Fixed:
		return "Cleared"
	case f.EndedBy == detect.NotVisible:
		return "No longer visible"
	case f.PagesPerCall == nil:
		return "Stopped, not fixed"
	}
	return "Below the thresholds, not fixed"
}

// Outcome compares a cleared finding with what it was, in words. It is empty for any other.
func (f Finding) Outcome() string {
	if f.EndedBy == "" {
		return ""
	}
	before := human.Count(f.Before.PagesPerCall, "page")
	switch {
	case f.EndedBy == detect.NotVisible:
		return fmt.Sprintf("The query cost %s per call, and may still. pg_stat_statements cannot be read, has lost its entry, or does not count its calls.", before)
	case f.PagesPerCall == nil:
		return fmt.Sprintf("The query cost %s per call, and no call completes now. Check whether its client is down, or its calls fail or time out.", before)
	}
	change := fmt.Sprintf("%s per call before, %s now.", before, human.Number(*f.PagesPerCall))
	if f.EndedBy == detect.Fixed {
		return fmt.Sprintf("%s That saves %s of a core.", change, human.Percent(*f.BusyCoresSaved))
	}
	return change + " The query completes fewer calls, or finds more rows. Check whether one of its clients is down, or its costly calls time out."
}
