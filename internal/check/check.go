// Package check turns one collection into a list of what is ready and what is not.
package check

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/depth"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// These keep a server from being ready, although no statement is hidden by them.
const (
	databaseUnreadable detect.BlindReason = "database_unreadable"
	sourceFailed       detect.BlindReason = "source_failed"
	queueUnreadable    detect.BlindReason = "queue_unreadable"
)

// nearlyFull is the share of pg_stat_statements.max that earns a note.
const nearlyFull = 0.9

// newestTested is the newest major version that `make test-all` runs on.
const newestTested = 18

// A Report covers every server that was checked.
type Report struct {
	Servers []Server `json:"servers"`
}

// A Server is one server's checklist.
type Server struct {
	Target    string                  `json:"target,omitempty"`
	Reachable bool                    `json:"reachable"`
	Ready     bool                    `json:"ready"`
	Passed    []string                `json:"passed,omitempty"`
	Problems  []detect.BlindCondition `json:"problems,omitempty"`
	Notes     []string                `json:"notes,omitempty"`
}

// All reports whether every server has a property.
func (r Report) All(has func(Server) bool) bool {
	return !slices.ContainsFunc(r.Servers, func(s Server) bool { return !has(s) })
}

// Assess makes the checklist of the server that snapshot is of.
func Assess(target string, snapshot *monitor.Snapshot) Server {
	s := Server{Target: target, Reachable: snapshot.Up(), Problems: slices.Clone(snapshot.Blind)}
	if !snapshot.Up() {
		return s
	}
	in := snapshot.Instance
	role := sqltext.QuoteName(in.Roles[in.Role])
	s.Passed = append(s.Passed, fmt.Sprintf("Connected to PostgreSQL %s (%s) as %s.", in.Version(), in.RoleInReplication(), role))
	if in.Major() > newestTested {
		s.Notes = append(s.Notes, fmt.Sprintf("This version of pgflatline does not know PostgreSQL %d: it was tested up to %d. "+
			"It looks for the functions and columns that it needs, but may miss what has changed. Look for a newer pgflatline.", in.Major(), newestTested))
	}
	if in.SeesAllStatistics {
		s.Passed = append(s.Passed, "The role may see every role's statements.")
	}
	if snapshot.Statements != nil {
		s.assessStatements(snapshot)
	}
	s.assessDatabases(snapshot, role)
	if source, _ := snapshot.Source(monitor.SourceXminHolders); source.Err != nil {
		s.Problems = append(s.Problems, detect.BlindCondition{Reason: sourceFailed, Problem: "Snapshot holders cannot be read: " + sqltext.Printable(source.Err.Error())})
	}
	s.Ready = len(s.Problems) == 0
	return s
}

func (s *Server) assessStatements(snapshot *monitor.Snapshot) {
	entries, limit := float64(snapshot.Statements.Entries), float64(snapshot.Instance.MaxStatements())
	s.Passed = append(s.Passed, fmt.Sprintf("pg_stat_statements %s is in database %s, with %s of %s entries used.",
		sqltext.Printable(snapshot.Extension.Version), sqltext.QuoteName(snapshot.ExtensionDatabase), human.Number(entries), human.Number(limit)))
	if entries >= nearlyFull*limit {
		s.Notes = append(s.Notes, "pg_stat_statements is nearly full, so a slow poll may be evicted between scrapes. "+
			"Raise pg_stat_statements.max; that needs a restart.")
	}
	if !snapshot.Extension.HasTopLevel() && snapshot.Instance.Major() >= 14 {
		s.Notes = append(s.Notes, "This version of the extension cannot tell nested statements from top-level ones. "+
			"Run: ALTER EXTENSION pg_stat_statements UPDATE;")
	}
	if source, _ := snapshot.Source(monitor.SourceTexts); source.Err != nil {
		s.Notes = append(s.Notes, "Statements' texts cannot be read, so findings may have only an ID: "+sqltext.Printable(source.Err.Error())+
			". If one text has invalid bytes, SELECT pg_stat_statements_reset(); removes it, with all the counters.")
	}
}

func (s *Server) assessDatabases(snapshot *monitor.Snapshot, role string) {
	read := 0.0
	for _, db := range snapshot.Databases {
		if db.Err == nil {
			read++
			continue
		}
		name := sqltext.QuoteName(db.Name)
		condition := detect.BlindCondition{
			Reason:  databaseUnreadable,
			Problem: "The tables and indexes of database " + name + " cannot be read: " + sqltext.Printable(db.Err.Error()),
			Advice:  "If the database need not be watched, leave it out with --databases.exclude.",
		}
		if postgres.SQLState(db.Err) == postgres.InsufficientPrivilege {
			condition.SQL = []string{"GRANT CONNECT ON DATABASE " + name + " TO " + role + ";"}
		}
		s.Problems = append(s.Problems, condition)
	}
	if read > 0 {
		s.Passed = append(s.Passed, "Tables and indexes were read in "+human.Count(read, "database")+".")
	}
}

// AssessQueues adds what --queues.measure needs. err says why the queues could not be listed.
func (s *Server) AssessQueues(needs []depth.Need, err error) {
	if err != nil {
		s.Problems = append(s.Problems, detect.BlindCondition{Reason: sourceFailed, Problem: "The queues cannot be listed: " + sqltext.Printable(err.Error())})
	} else if len(needs) == 0 {
		s.Notes = append(s.Notes, "No queue was found. For one that is seldom polled, give a longer --window, or declare it with --queues.file.")
	}
	for _, need := range needs {
		name := fmt.Sprintf("queue %s in database %s", sqltext.Name{Schema: need.Schema, Name: need.Table}, sqltext.QuoteName(need.DatabaseName))
		switch {
		case need.Obstacle != "":
			s.Notes = append(s.Notes, "The "+name+" will not be measured. "+need.Obstacle)
		case len(need.Grants) > 0:
			s.Problems = append(s.Problems, detect.BlindCondition{
				Reason: queueUnreadable, Problem: "The role may not measure the " + name + ".", Advice: "Grant it these columns, in that database.", SQL: need.Grants,
			})
		default:
			s.Passed = append(s.Passed, "The role may measure the "+name+".")
		}
	}
	s.Ready = len(s.Problems) == 0
}

// Document lays the report out.
func (r Report) Document() *document.Document {
	d := &document.Document{}
	for _, s := range r.Servers {
		prefix := ""
		if s.Target != "" {
			prefix = s.Target + ": "
		}
		switch {
		case s.Ready:
			d.Heading(document.Good, "%sReady", prefix)
		case s.Reachable:
			d.Heading(document.Bad, "%sNot ready: %s to fix", prefix, human.Count(float64(len(s.Problems)), "problem"))
		default:
			d.Heading(document.Bad, "%sThe server cannot be reached", prefix)
		}
		for _, passed := range s.Passed {
			d.Status(document.Good, "ok", "%s", passed)
		}
		report.DescribeBlindness(d, s.Problems)
		for _, note := range s.Notes {
			d.Status(document.Caution, "note", "%s", note)
		}
	}
	return d
}
