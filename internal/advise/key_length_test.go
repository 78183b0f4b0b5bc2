package advise_test

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestKeysStayWithinWhatABTreeTakes(t *testing.T) {
	given(t, "SELECT id FROM jobs WHERE queue = $1 AND worker = $2 AND consent_token = $3").with(func(f *fixture) {
		f.jobs.ToastPages = 10
		for _, name := range []string{"queue", "worker", "consent_token"} {
			f.jobs.Column(name).MaxBytes = 1020
		}
	}).diagnose().builds("(queue, worker)")
	given(t, "SELECT id FROM jobs WHERE status = $1").with(func(f *fixture) {
		f.jobs.Column("status").Stats = &stats.ColumnStats{Distinct: liveRows, MeanBytes: 1800}
	}).diagnose().builds("USING hash (status)")
}

func TestOneKeyServesBothBranches(t *testing.T) {
	given(t, "SELECT id FROM jobs WHERE status = 'pending' OR status = $1").diagnose().builds("(status)")
}
