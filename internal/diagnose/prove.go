package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/diagnose/cause"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Limits bound the running of one statement, with its copy and its trials.
type Limits struct {
	Timeout time.Duration
	MaxRows int
}

// DefaultLimits are modest enough for a production server.
func DefaultLimits() Limits { return Limits{Timeout: time.Minute, MaxRows: 1_000_000} }

const (
	// leastCut is the factor by which a fix must cut pages to be called proved.
	leastCut = 2
	// cheapCopy is the factor by which a fresh copy must undercut the real table to be the diagnosis itself.
	cheapCopy = 10
)

var errStandby = errors.New("a standby cannot create the temporary copy: run it on the primary, or on a restored backup")

// onCopy runs use with copies of the subject's tables, and removes them.
func onCopy(ctx context.Context, session *postgres.Session, in *stats.Instance, s *subject, limits Limits, use func(context.Context, *scratch) error) error {
	role := in.Roles[in.Role]
	switch grants := s.grants(role); {
	case in.Standby:
		return errStandby
	case grants != "":
		return errors.New("the role cannot read the table. That takes: " + grants)
	case s.missingValues() > 0:
		return errors.New("its values are not known")
	case sqltext.KindOf(s.source.SQL) == sqltext.Call:
		return errors.New("CALL and DO cannot be measured: put the query inside in a file, and run pgflatline explain on that")
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Timeout)
	defer cancel()
	err := session.Sandbox(ctx, true, func(box *postgres.Sandbox) error {
		var denied error
		const noTemp = "SELECT name FROM pg_catalog.current_database() name WHERE NOT pg_catalog.has_database_privilege(name, 'TEMP')"
		err := box.Run(ctx, postgres.Query{SQL: noTemp, Each: func(r *postgres.Row) {
			grant := "GRANT TEMP ON DATABASE " + sqltext.QuoteName(r.Text()) + " TO " + sqltext.QuoteName(role) + ";"
			denied = errors.New("the role cannot create a temporary table. That takes: " + grant)
		}})
		if err = errors.Join(err, denied); err != nil {
			return err
		}
		c, err := newScratch(ctx, box, s, limits.MaxRows)
		if err != nil {
			return err
		}
		return use(ctx, c)
	})
	return explainTimeout(err, limits, " or lower --prove.max-rows")
}

func explainTimeout(err error, limits Limits, or string) error {
	if postgres.SQLState(err) == postgres.QueryCanceled || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not finish in %s: raise --timeout%s", limits.Timeout, or)
	}
	return err
}

// prove tries a diagnosis's fixes on a copy, and puts the outcome in the finding. Failing to is a note, not an error.
func (f *Finding) prove(ctx context.Context, session *postgres.Session, in *stats.Instance, s *subject, d cause.Diagnosis, limits Limits) {
	if len(d.Fixes) == 0 {
		return
	}
	err := onCopy(ctx, session, in, s, limits, func(ctx context.Context, c *scratch) error {
		before, err := c.measure(ctx, s, s.source)
		if err != nil {
			return err
		}
		return f.tryFixes(ctx, c, s, d, before)
	})
	if err != nil {
		f.note("Not proved: " + err.Error())
	}
}

func (f *Finding) tryFixes(ctx context.Context, c *scratch, s *subject, d cause.Diagnosis, before measurement) error {
	var onCopies float64
	for _, access := range before.accesses {
		onCopies += access.Pages
	}
	if before.pages > leastCut*onCopies+DefaultMaxPages {
		return errors.New("it reads the real table through a view, or a function that names its schema, so the copy cannot take its place")
	}
	f.Notes = slices.DeleteFunc(f.Notes, func(note string) bool { return note == onlyATrial })
	alreadyCheap := c.share == 1 && before.pages*cheapCopy < *f.PagesPerCall
	if alreadyCheap {
		f.note(fmt.Sprintf("A fresh copy costs %s as it stands. So the definitions are sound, and dead rows, stale statistics or a cached plan are to blame.",
			human.Count(before.pages, "page")))
	}

	var best *Fix
	for _, candidate := range d.Fixes {
		if candidate.Trial.IsEmpty() {
			continue
		}
		after, indexBytes, err := c.try(ctx, s, candidate.Trial)
		if err != nil {
			if strings.HasPrefix(postgres.SQLState(err), "42") && f.Fix != nil && slices.Equal(f.Fix.SQL, candidate.SQL) {
				f.Fix, f.Upkeep = nil, nil // the server rejects it
			}
			return err
		}
		fix := fixOf(candidate)
		fix.noRows = before.result.rows+after.result.rows == 0
		fix.PagesBefore, fix.PagesAfter, fix.IndexBytes, fix.CopiedRows, fix.Sampled = &before.pages, &after.pages, indexBytes, &c.rows, c.share < 1
		fix.SameResults = new(after.result == before.result)
		// An index changes no meaning, but it may change which rows a LIMIT happens to take.
		sound := *fix.SameResults || (len(candidate.Trial.Edits) == 0 && after.result.rows == before.result.rows)
		fix.Proved = new(sound && after.pages < before.pages && after.pages*leastCut <= before.pages)
		if best == nil || (*fix.Proved && (!*best.Proved || after.pages*leastCut < *best.PagesAfter)) {
			best = fix
		}
	}
	switch {
	case best == nil:
	case *best.Proved:
		f.Fix = best
	case alreadyCheap || before.pages < DefaultMaxPages:
		f.note("Not proved: the copy is too cheap as it stands to show a gain.")
	default:
		best.SQL, best.Changes, best.Advice = nil, nil, []string{"What was tried did not help, so it is not advised."}
		f.Fix, f.Upkeep = best, nil
	}
	return nil
}
