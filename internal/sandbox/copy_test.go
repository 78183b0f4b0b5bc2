package sandbox_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/sandbox"
)

func (d database) copyReadsAlike(t *testing.T) {
	s := d.subject(t, "SELECT id FROM jobs WHERE stand = 0")
	onCopy(t, s, func(ctx context.Context, c *sandbox.Copy) {
		if c.Rows != jobRows || c.Share != 1 {
			t.Errorf("copied %d rows, a share of %v", c.Rows, c.Share)
		}
		for _, want := range []struct {
			sql     string
			rows    float64
			indexes []string
		}{
			{"SELECT id FROM jobs WHERE stand = 0", 0, nil},
			{"SELECT id FROM jobs WHERE lane = 3", 857, nil},
			{"SELECT id FROM jobs WHERE stand = 0 ORDER BY id LIMIT 1", 0, nil},
			{"SELECT note FROM jobs WHERE id = 17", 1, []string{"jobs_pkey"}},
			{"SELECT note FROM jobs WHERE owner = 17 AND stand = 2", 1, []string{"Jobs by owner"}},
			{"SELECT note FROM jobs WHERE owner = 17", 1, nil},
		} {
			q := read(t, s, want.sql)
			original, err := c.Sandbox.Measure(ctx, q)
			must(t, err)
			copied, err := c.Measure(ctx, q)
			must(t, err)
			if copied.Rows != want.rows || !slices.Equal(copied.Scans[0].Indexes, want.indexes) || copied.Scans[0].Table != original.Scans[0].Table ||
				!slices.Equal(original.Scans[0].Indexes, want.indexes) || copied.Pages < 0.9*original.Pages || copied.Pages > 1.1*original.Pages+1 {
				t.Errorf("%+v\nreal %+v\ncopy %+v", want, original.Plan, copied.Plan)
			}
		}
	})
}

func (d database) copyLeavesNothing(t *testing.T) {
	const (
		temporary = "SELECT count(*)::text FROM pg_class WHERE relpersistence = 't'"
		rows      = "SELECT md5(string_agg(concat(xmin, xmax, jobs), '' ORDER BY id)) FROM jobs"
	)
	before := d.text(t, rows)
	s := d.subject(t, "UPDATE jobs SET stand = 3 WHERE id <= 5 RETURNING id")
	for _, ending := range []error{nil, errors.New("given up")} {
		err := s.Sandbox(t.Context(), sandbox.DefaultLimits(), func(ctx context.Context, box *sandbox.Sandbox) error {
			c, err := box.Copy(ctx)
			must(t, err)
			m, err := c.Measure(ctx, s.Statement.Queries[0])
			must(t, err)
			if m.Rows != 5 || d.text(t, temporary) == "0" {
				t.Errorf("updated %v rows, with %s temporary relations", m.Rows, d.text(t, temporary))
			}
			return ending
		})
		if !errors.Is(err, ending) {
			t.Errorf("got %v, want %v", err, ending)
		}
		if left := d.text(t, temporary); left != "0" {
			t.Errorf("after %v, %s temporary relations are left", ending, left)
		}
	}
	if d.text(t, rows) != before {
		t.Error("the real rows were changed or locked")
	}
}

func (d database) copyIsSampled(t *testing.T) {
	limits := sandbox.DefaultLimits()
	limits.MaxRows = jobRows / 3
	must(t, d.subject(t, "SELECT id FROM jobs").Sandbox(t.Context(), limits, func(ctx context.Context, box *sandbox.Sandbox) error {
		c, err := box.Copy(ctx)
		// The copy reads one row past its quota, to learn whether the table had more.
		if err == nil && (c.Rows == 0 || c.Rows > int64(limits.MaxRows)+1 || c.Share <= 0 || c.Share > 0.5) {
			t.Errorf("copied %d rows, a share of %v", c.Rows, c.Share)
		}
		return err
	}))
}

func (d database) reproduceFindsValues(t *testing.T) {
	s := d.subject(t, "SELECT id FROM jobs WHERE stand = $1 LIMIT $2")
	pages := float64(s.Catalog().Roots()[0].Pages)
	onCopy(t, s, func(ctx context.Context, c *sandbox.Copy) {
		// Only a value that no row has makes the scan run to its end.
		b, err := c.Reproduce(ctx, s.Statement.Queries[0], sandbox.Observed{Pages: pages})
		must(t, err)
		if !b.Reproduced() || !b.Guessed || b.Rows != 0 || b.Pages < 0.9*pages || b.Pages > 1.1*pages {
			t.Errorf("for %v pages and no rows, got %+v", pages, b)
		}
		b, err = c.Reproduce(ctx, s.Statement.Queries[0], sandbox.Observed{Pages: 100 * pages})
		must(t, err)
		if b.Reproduced() {
			t.Errorf("no value can cost %v pages, but got %+v", 100*pages, b)
		}
	})
}

func (d database) profileHasItsOwnCatalog(t *testing.T) {
	const sql = "SELECT id FROM jobs WHERE note = 'x' ORDER BY lane"
	s, untouched := d.subject(t, sql), d.subject(t, sql)
	// Statistics that the copy's cannot equal show whether they are overwritten.
	for _, column := range slices.Concat(s.Catalog().Roots()[0].Columns, untouched.Catalog().Roots()[0].Columns) {
		column.Stats = nil
	}
	onCopy(t, s, func(ctx context.Context, c *sandbox.Copy) {
		profiled, err := c.Profile(ctx, s.Statement)
		must(t, err)
		if note := profiled.Scans()[0].Table.Column("note"); note.Stats == nil || note.LongestBytes == nil || *note.LongestBytes != 39 {
			t.Errorf("the profile has %+v", note)
		}
	})
	if diff := cmp.Diff(untouched.Catalog(), s.Catalog()); diff != "" {
		t.Errorf("the caller's catalog changed:\n%s", diff)
	}
}
