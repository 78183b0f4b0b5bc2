// Package detect holds the rule that tells a wasteful poll from useful work. It also chooses which
// series to export and which relations a statement reads, and says why findings could be missed. It does no I/O.
package detect

import (
	"fmt"
	"math"
)

// Thresholds are the rule's settings.
type Thresholds struct {
	// PagesPerWork is the least number of pages per unit of work: see the function PagesPerWork.
	PagesPerWork float64
	// PagesPerSecond is the least load worth anyone's attention.
	PagesPerSecond float64
	// CallsPerMinute tells a poll from an occasional report.
	CallsPerMinute float64
	// MinCalls is the least number of calls in the window.
	MinCalls float64
	// BusyCores is the execution time per second at which a finding's severity rises. See also PollCores.
	BusyCores float64
}

// DefaultThresholds returns the thresholds used unless a flag says otherwise.
func DefaultThresholds() Thresholds {
	return Thresholds{PagesPerWork: 100, PagesPerSecond: 500, CallsPerMinute: 1, MinCalls: 3, BusyCores: 0.5}
}

// Validate names the first threshold that is not a usable number.
func (t Thresholds) Validate() error {
	for _, threshold := range []struct {
		name  string
		value float64
	}{
		{"pages-per-work", t.PagesPerWork},
		{"pages-per-second", t.PagesPerSecond},
		{"calls-per-minute", t.CallsPerMinute},
		{"min-calls", t.MinCalls},
		{"busy-cores", t.BusyCores},
	} {
		if threshold.value < 0 || math.IsNaN(threshold.value) || math.IsInf(threshold.value, 0) {
			return fmt.Errorf("threshold %s is %v: it must be a finite number, 0 or more", threshold.name, threshold.value)
		}
	}
	return nil
}
