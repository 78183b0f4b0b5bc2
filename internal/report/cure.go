package report

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

// Before is what a finding that has cleared cost while it lasted.
type Before struct {
	PagesPerCall   float64 `json:"pages_per_call"`
	PagesPerSecond float64 `json:"pages_per_second"`
	BusyCores      float64 `json:"busy_cores"`
}

// setBefore also takes the fix away, which has been applied or is no longer needed.
func (f *Finding) setBefore(m monitor.Finding) {
	b := m.Before
	f.Before = &Before{b.PerCall(b.Pages()), b.PagesPerSecond(), b.PerSecond(b.ExecSeconds)}
	f.BusyCoresSaved, f.Fix, f.Upkeep, f.Notes = new(max(f.Before.BusyCores-m.BusyCores(), 0)), nil, nil, nil
}

// Outcome compares a cleared finding with what it was, in words. It is empty for any other.
func (f Finding) Outcome() string {
	if f.Before == nil || f.BusyCoresSaved == nil {
		return ""
	}
	saved := human.Percent(*f.BusyCoresSaved)
	if f.PagesPerCall == nil {
		return fmt.Sprintf("It cost %s per call, and its calls have stopped. That saves %s of a core.", human.Count(f.Before.PagesPerCall, "page"), saved)
	}
	return fmt.Sprintf("%s per call before, %s now. That saves %s of a core.", human.Count(f.Before.PagesPerCall, "page"), human.Number(*f.PagesPerCall), saved)
}
