package detect

import (
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An Exemption says why work that meets the rule raises no alert.
type Exemption string

// The exemptions.
const (
	ExemptProbes   Exemption = "probes"
	ExemptStreamed Exemption = "streamed"
	ExemptAccepted Exemption = "accepted"
)

const (
	// probePages is the most that a descent of an index costs.
	probePages = 10
	// maxProbesPerCall is where a list of keys or of subscribers gives way to a backlog.
	maxProbesPerCall = 2000
	// skipScanVersion counts each skip of a leading column as a scan, and allRowsVersion counts the rows of every fetch.
	skipScanVersion = 18
	allRowsVersion  = 16
)

// Describe says in words why the work is no finding.
func (e Exemption) Describe() string {
	return map[Exemption]string{
		ExemptProbes:   "its pages go to many short index scans that find nothing, which no index would make cheaper",
		ExemptStreamed: "it returns every row that it reads, and this version of PostgreSQL counts only the rows of the last fetch",
		ExemptAccepted: "it is accepted",
	}[e]
}

// IsProbed reports whether an index's work is short scans that mostly find nothing, and cannot be a skip scan.
func IsProbed(index stats.Usage, keys int, traits sqltext.Traits, major int) bool {
	return index.Calls > 0 && index.Pages() <= probePages*index.Calls && index.Rows <= index.Calls/2 &&
		(major < skipScanVersion || keys == 1 || traits.Joins)
}

// ScanEvidence is how the tables of a statement were read, by it and by others.
type ScanEvidence struct {
	Kind   sqltext.Kind
	Traits sqltext.Traits
	Major  int
	// Tables includes their indexes. Probed is the part for which IsProbed holds.
	Statement, Tables, Probed stats.Usage
}

// Exempt says why a statement that meets the rule is healthy after all. In doubt it returns nothing.
func (t Thresholds) Exempt(e ScanEvidence) Exemption {
	own, all := e.Statement.PagesPerSecond(), e.Tables.PagesPerSecond()
	if all == 0 || !Covers(all, own) {
		return ""
	}
	// A page of live rows has one at least; a table of dead rows is a finding even when it is read whole.
	if e.Major < allRowsVersion && e.Traits.Unfiltered && e.Tables.Rows >= e.Tables.Pages()/2 {
		return ExemptStreamed
	}
	// Any other reader's page may have been a probe.
	probes := e.Probed.PerSecond(e.Probed.Calls) - max(all-own, 0)
	rest := e.Statement
	rest.BlocksHit, rest.BlocksRead = (all-e.Probed.PagesPerSecond())*max(own/all, 1)*rest.Seconds, 0
	if probes*probePages >= min(own, all) && probes <= maxProbesPerCall*rest.PerSecond(rest.Calls) && PagesPerWork(e.Kind, rest) < t.PagesPerWork {
		return ExemptProbes
	}
	return ""
}
