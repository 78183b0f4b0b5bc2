package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Acceptance is where a finding stands with the accept file.
type Acceptance struct {
	// Accepted is the entry that accepts it. Without one, AcceptEntry is YAML that would.
	Accepted    *AcceptedEntry `json:"accepted,omitempty"`
	AcceptEntry string         `json:"accept_entry,omitempty"`
	// Lapsed says why an entry that names it no longer holds.
	Lapsed string `json:"acceptance_lapsed,omitempty"`
}

// An AcceptedEntry is an entry of the accept file.
type AcceptedEntry struct {
	Reason            string    `json:"reason"`
	Expires           time.Time `json:"expires,omitzero"`
	MaxPagesPerSecond float64   `json:"max_pages_per_second,omitempty"`
	MaxPagesPerCall   float64   `json:"max_pages_per_call,omitempty"`
}

// acceptanceOf describes a finding that an entry would name by its fingerprint, its table or both.
func acceptanceOf(a monitor.Acceptance, target, database, fingerprint, table string, pagesPerSecond float64) Acceptance {
	r := standing(a, pagesPerSecond)
	if r.Accepted == nil && (fingerprint != "" || table != "") {
		r.AcceptEntry = entryNaming(target, database, fingerprint, table) +
			fmt.Sprintf("  max_pages_per_second: %.0f\n  reason: Say here why this cost is acceptable\n", 100*math.Ceil(max(2*pagesPerSecond/100, 1)))
	}
	return r
}

// queueAcceptance describes a queue that is stalled or late.
func queueAcceptance(target string, q monitor.Queue) Acceptance {
	r := standing(q.Acceptance, q.Work.PagesPerSecond())
	if r.Accepted == nil {
		r.AcceptEntry = entryNaming(target, q.DatabaseName, "", q.Schema+"."+q.Table) + "  reason: Say here why this queue may wait. This accepts the table's findings too\n"
	}
	return r
}

// standing is an Acceptance without its AcceptEntry.
func standing(a monitor.Acceptance, pagesPerSecond float64) (r Acceptance) {
	if e := a.Accepted; e != nil {
		return Acceptance{Accepted: &AcceptedEntry{Reason: sqltext.Printable(e.Reason), Expires: e.Expires, MaxPagesPerSecond: e.MaxPagesPerSecond}}
	}
	if e := a.Lapsed; e != nil && e.MaxPagesPerSecond > 0 && pagesPerSecond > e.MaxPagesPerSecond {
		r.Lapsed = "It was accepted only up to " + human.Count(e.MaxPagesPerSecond, "page") + " per second."
	} else if e != nil {
		r.Lapsed = "It was accepted until " + timeOf(e.Expires) + "."
	}
	return r
}

func entryNaming(target, database, fingerprint, table string) (entry string) {
	indent := "- "
	for _, field := range [][2]string{{"fingerprint", fingerprint}, {"table", table}, {"target", target}} {
		if field[1] != "" {
			// Go's escapes are also YAML's.
			entry, indent = entry+indent+field[0]+": "+strconv.Quote(field[1])+"\n", "  "
		}
	}
	return entry + "  database: " + strconv.Quote(database) + "\n"
}

// Terms gives the reason and the limits in words.
func (e *AcceptedEntry) Terms() string {
	terms := "Accepted"
	if !e.Expires.IsZero() {
		terms += " until " + timeOf(e.Expires)
	}
	if e.MaxPagesPerSecond > 0 {
		terms += " at up to " + human.Count(e.MaxPagesPerSecond, "page") + " per second"
	}
	if e.MaxPagesPerCall > 0 {
		terms += " at up to " + human.Count(e.MaxPagesPerCall, "page") + " per call"
	}
	return terms + ": " + e.Reason
}

func timeOf(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func (a Acceptance) describe(d *document.Document) {
	if a.Accepted != nil {
		d.Paragraph("%s", a.Accepted.Terms())
	}
	if a.AcceptEntry != "" {
		d.Subheading("To accept it instead")
		if a.Lapsed != "" {
			d.Paragraph("%s", a.Lapsed)
		}
		d.Paragraph("Add this, with your reason, to a file, and give that file to --accept.file. A running exporter reads its file again on SIGHUP.")
		d.YAML(strings.TrimSuffix(a.AcceptEntry, "\n"))
	}
}
