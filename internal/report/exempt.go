package report

import (
	"strconv"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Exempt is a statement that meets the rule, and is healthy all the same.
type Exempt struct {
	Target         string           `json:"target,omitempty"`
	Database       string           `json:"datname"`
	User           string           `json:"user"`
	QueryID        string           `json:"queryid"`
	Fingerprint    string           `json:"fingerprint,omitempty"`
	Query          string           `json:"query,omitempty"`
	Reason         detect.Exemption `json:"reason"`
	Why            string           `json:"why"`
	CallsPerSecond float64          `json:"calls_per_second"`
	PagesPerCall   float64          `json:"pages_per_call"`
}

// Exempted lists a snapshot's exempt statements. snapshot may be nil.
func Exempted(target string, snapshot *monitor.Snapshot) (exempt []Exempt) {
	if snapshot == nil {
		return nil
	}
	for _, s := range snapshot.Exempt {
		u := s.Window
		exempt = append(exempt, Exempt{
			Target: target, Database: sqltext.Printable(s.DatabaseName), User: sqltext.Printable(s.RoleName),
			QueryID: strconv.FormatInt(s.QueryID, 10), Fingerprint: s.Text.Fingerprint.Label(), Query: s.Text.Redacted,
			Reason: s.Exemption, Why: s.WhyExempt(), CallsPerSecond: u.PerSecond(u.Calls), PagesPerCall: u.PerCall(u.Pages()),
		})
	}
	return exempt
}

// Summary says which statement it is, what it costs and why it is no finding.
func (e Exempt) Summary() string {
	return "Queryid " + e.QueryID + " in database " + e.Database + " makes " + human.Count(e.CallsPerSecond, "call") + " per second, at " +
		human.Count(e.PagesPerCall, "page") + " each. It is no finding because " + e.Why + "."
}

func describeExempt(d *document.Document, exempt []Exempt) {
	if len(exempt) > 0 {
		d.Heading(document.Good, "Exempt: many pages, but healthy")
	}
	for _, e := range exempt {
		if d.Paragraph("%s", e.Summary()); e.Query != "" {
			d.SQL(e.Query)
		}
	}
}
