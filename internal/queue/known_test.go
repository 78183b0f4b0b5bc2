package queue

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// jobsTable returns a table that is db-scheduler's, with some more columns.
func jobsTable(t *testing.T) *stats.Relation {
	table := sampleOf(t, "db-scheduler", 0)
	table.Name = sqltext.Name{Schema: "app", Name: "jobs"}
	table.Columns = append(table.Columns,
		&stats.Column{Name: "stand", Type: "app.stand", BaseType: "stand", Category: stats.CategoryEnum, Labels: []string{"offen", "fertig"}},
		&stats.Column{Name: "mail", Type: "citext", BaseType: "citext", Category: stats.CategoryString})
	return table
}

func describeKnown(q *Queue) string {
	if q == nil {
		return "unknown"
	}
	text := fmt.Sprintf("%s: waiting %s", q.Basis, q.Waiting.SQL())
	if q.Library != nil {
		text = q.Library.Name + ", " + text
	}
	if q.Finished != nil {
		text += "; finished " + q.Finished.SQL()
	}
	if q.Due != nil {
		text += "; due " + q.Due.SQL
	}
	for _, lane := range q.Lanes {
		text += "; lane " + lane.SQL
	}
	return text + fmt.Sprintf("; deleted %t; %v %s", q.Deleted, q.Backlogs, q.MaxAge)
}

func TestADeclarationOverridesALibraryFieldByField(t *testing.T) {
	table, jobs := jobsTable(t), sqltext.Name{Name: "jobs"}
	partition := &stats.Relation{OID: 2, Parent: table.OID, Name: sqltext.Name{Schema: "app", Name: "jobs_1"}, Columns: table.Columns}
	catalog := &stats.Catalog{Relations: []*stats.Relation{table, partition}}
	for want, declarations := range map[string][]Declaration{
		"db-scheduler, library: waiting picked = false; due execution_time; deleted true; [future due] 0s": {
			{Table: sqltext.Name{Schema: "other", Name: "jobs"}, NotQueue: true},
		},
		"db-scheduler, library: waiting picked = false; finished stand = 'fertig'; due execution_time; lane task_name; deleted false; [] 1m0s": {
			{Table: jobs, Finished: Expression{SQL: "stand = 'fertig'"}, Lanes: []Expression{{SQL: "task_name"}}, MaxAge: time.Minute, Backlogs: []Backlog{}},
		},
		"db-scheduler, declared: waiting stand = 'offen' OR mail IS NULL; due (COALESCE(last_heartbeat, execution_time)); deleted false; [future due] 0s": {
			{Table: jobs, NotQueue: true},
			{Table: table.Name, Waiting: Expression{SQL: "stand = 'offen' or mail is null -- why"}, Due: Expression{SQL: "coalesce(last_heartbeat, execution_time)"}},
			{Table: jobs, Database: "shop", NotQueue: true},
		},
		"db-scheduler, declared: waiting ; due execution_time; deleted true; [future due] 0s": {{Table: jobs, Waiting: Expression{SQL: EveryRow}}},
		"declared: waiting ; deleted false; [] 0s":                                            {{Table: jobs}, {Table: jobs, Database: "shop", NotQueue: true}},
	} {
		for _, relation := range catalog.Relations {
			if q, err := Known(relation, catalog, declarations); err != nil || describeKnown(q) != want || q.NotQueue != (q.Library == nil) {
				t.Errorf("%s: %v\n got %s\nwant %s", relation.Name, err, describeKnown(q), want)
			}
		}
	}
}

func TestWhatOnlyTheCatalogShowsIsRefusedWithItsLine(t *testing.T) {
	table := jobsTable(t)
	at := func(sql string) Expression { return Expression{SQL: sql, At: "q.yaml: line 3"} }
	refuses := func(d Declaration, want string, implicit ...stats.ImplicitCode) {
		d.Table = table.Name
		if _, err := Known(table, &stats.Catalog{Implicit: implicit}, []Declaration{d}); err == nil || !strings.HasPrefix(err.Error(), "q.yaml: line 3: "+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	refuses(Declaration{Waiting: at("picked AND status IS NULL")}, "app.jobs has no column status")
	refuses(Declaration{Waiting: at("jobs IS NULL")}, "app.jobs has no column jobs")
	refuses(Declaration{Lanes: []Expression{at("topic")}}, "app.jobs has no column topic")
	refuses(Declaration{Finished: at("mail = 'a'")}, "mail has the type citext")
	refuses(Declaration{Finished: at("stand IN ('fertig', 'fretig')")}, "stand is compared with a value that its enum does not have")
	refuses(Declaration{Waiting: at("picked OR NOT task_name")}, "task_name is not a boolean")
	refuses(Declaration{Due: at("task_name")}, "task_name is neither a time nor a number")
	refuses(Declaration{Waiting: at("stand = 'offen'")}, "comparing stand may run the operator", stats.ImplicitCode{Source: "the operator app.=(app.stand,app.stand)"})
}
