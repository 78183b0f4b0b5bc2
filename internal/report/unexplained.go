package report

import (
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Unexplained is the reading of one table that no statement accounts for.
type Unexplained struct {
	Target    string     `json:"target,omitempty"`
	Database  string     `json:"datname"`
	Table     string     `json:"table"`
	Relations []Relation `json:"relations"`
	// Name has the parts of Database and Table, as the metrics' labels do.
	Name monitor.TableName `json:"-"`
	// PagesPerSecond is what is left once the statements that may read the table are taken away.
	PagesPerSecond float64                  `json:"pages_per_second"`
	PagesPerScan   float64                  `json:"pages_per_scan"`
	Reason         detect.UnexplainedReason `json:"reason"`
	Acceptance
	// Command and CommandNeedsPassword are as in Finding.
	Command              string `json:"command,omitempty"`
	CommandNeedsPassword bool   `json:"command_needs_password,omitempty"`
}

// UnexplainedReads describes a snapshot's unexplained reads, busiest first. snapshot may be nil.
func UnexplainedReads(target string, snapshot *monitor.Snapshot) (open, accepted []Unexplained) {
	if snapshot == nil {
		return nil, nil
	}
	return unexplained(target, snapshot.Unexplained, snapshot.Commands)
}

func unexplained(target string, reads []monitor.UnexplainedReads, commands monitor.Commands) (open, accepted []Unexplained) {
	for _, m := range reads {
		u := Unexplained{
			Target: target, Database: sqltext.Printable(m.DatabaseName), Table: sqltext.Printable(sqltext.QuoteName(m.Schema) + "." + sqltext.QuoteName(m.Table)),
			Name: m.TableName, Relations: []Relation{}, PagesPerSecond: m.PagesPerSecond, PagesPerScan: m.PagesPerScan, Reason: m.Reason,
			Acceptance: acceptanceOf(m.Acceptance, target, m.DatabaseName, "", m.Schema+"."+m.Table, m.PagesPerSecond),
			Command:    commands.Diagnose, CommandNeedsPassword: commands.NeedPassword,
		}
		for _, load := range m.Relations[:min(len(m.Relations), MaxRelations)] {
			u.Relations = append(u.Relations, RelationOf(load))
		}
		if u.Accepted != nil {
			accepted = append(accepted, u)
		} else {
			open = append(open, u)
		}
	}
	return open, accepted
}

// Summary gives the load and the likely reason.
func (u Unexplained) Summary() string {
	return human.Count(u.PagesPerSecond, "page") + " per second of " + u.Table + ", at " + human.Count(u.PagesPerScan, "page") +
		" per scan, are in no query's figures. " + u.Reason.Describe()
}

func (u Unexplained) describe(d *document.Document, tone document.Tone) {
	d.Heading(tone, "Heavy reads that no statement explains, in database %s", u.Database)
	describeRelations(d, u.Relations)
	d.Paragraph("%s", u.Summary())
	u.Acceptance.describe(d)
}
