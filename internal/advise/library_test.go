package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// goodJobs is a poll of the library good_job's table.
func goodJobs(t *testing.T) *fixture {
	f := given(t, "SELECT id FROM good_jobs WHERE finished_at IS NULL AND queue_name = $1 ORDER BY priority LIMIT 1")
	f.jobs.Name.Name, f.jobs.Columns, f.jobs.Indexes = "good_jobs", nil, nil
	for name, kind := range map[string]string{
		"id": "uuid", "queue_name": "text", "priority": "int4", "serialized_params": "jsonb", "active_job_id": "uuid",
		"scheduled_at": "timestamp", "performed_at": "timestamp", "finished_at": "timestamp",
	} {
		category := map[string]string{"timestamp": stats.CategoryTime, "text": stats.CategoryString}[kind]
		f.jobs.Columns = append(f.jobs.Columns, &stats.Column{Name: name, Type: kind, BaseType: kind, Category: category, MaxBytes: 16})
	}
	return f
}

func TestALibrarysOwnRemedy(t *testing.T) {
	waiting := func(keys string) *fixture {
		return goodJobs(t).index("waiting", keys+" WHERE finished_at IS NULL").walking("waiting")
	}
	finished := goodJobs(t).diagnose()
	mentions(t, finished.Notes, "the library good_job")
	advice := advise.Advice{Fix: &fix.Fix{Remarks: []string{"Reconnect."}}}
	advice.Introduce(finished.Diagnosis)
	mentions(t, advice.Fix.Advice()[:1], "cleanup_preserved_jobs_before_seconds_ago")

	lanes := []string{waiting("(priority)").diagnose().LibraryRemedy}
	mentions(t, lanes, "by queue_name", "keep them")
	omits(t, lanes, "cleanup")

	for _, f := range []*fixture{waiting("(queue_name, priority)"), goodJobs(t).with(deadRows), given(t, poll)} {
		if o := f.diagnose(); o.LibraryRemedy != "" {
			t.Errorf("%s: %s", o.sql, o.LibraryRemedy)
		}
	}
}
