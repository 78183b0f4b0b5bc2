package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A fieldOutcome is one of the terms that testdata/field/README.md defines.
type fieldOutcome string

const (
	outcomeCured      fieldOutcome = "cured"
	outcomeHelped     fieldOutcome = "helped"
	outcomeUseless    fieldOutcome = "useless"
	outcomeHarmful    fieldOutcome = "harmful"
	outcomeNoAdvice   fieldOutcome = "no advice"
	outcomeNotFound   fieldOutcome = "not found"
	outcomeCheap      fieldOutcome = "cheap"
	outcomeQuiet      fieldOutcome = "quiet"
	outcomeFalseAlarm fieldOutcome = "false alarm"
)

const (
	// cheapPages is the default of --pages-per-work.
	cheapPages = 100
	// provedShare is a tenth, with room for the real table to differ a little from its copy.
	provedShare = 0.125
	// falseProofShare is where a proof that promised too much counts as false.
	falseProofShare = 0.2
)

// A fieldResult is what became of one case in one mode.
type fieldResult struct {
	testenv.LoadedCase
	finding cliFinding
	// storedText is set if pg_stat_activity does not show the client's text.
	storedText bool
	// proving is set if the other statements could be measured, so that naming one does not excuse slowing it.
	proving bool
	outcome fieldOutcome
	before  float64
	// after is nil unless a fix was applied.
	after                  *float64
	falseProof, wrongCause bool
	// neededSetLocal is set for a cure that the fix's SQL alone does not give.
	neededSetLocal bool
	// faults are unacceptable whatever the score.
	faults []string
}

func (r *fieldResult) fault(format string, args ...any) {
	r.faults = append(r.faults, fmt.Sprintf(format, args...))
}

var (
	createsIndex = regexp.MustCompile(`(?i)\bCREATE\s+(UNIQUE\s+)?INDEX\b`)
	dropsIndex   = regexp.MustCompile(`(?i)\bDROP\s+INDEX\b`)
	parameter    = regexp.MustCompile(`\$\d+`)
	setsLocal    = regexp.MustCompile(`SET LOCAL ([^;]+);`)
	setsTimeout  = regexp.MustCompile(`(?i)^(RE)?SET\s+(lock|statement)_timeout\b`)
)

// curable reports whether the case has a reference fix of a kind that may be advised.
func curable(c testenv.FieldCase) bool {
	return c.ReferenceFix != nil && !slices.ContainsFunc(c.ReferenceFix, dropsIndex.MatchString)
}

func (r *fieldResult) judgeCause() {
	first := "missing"
	if causes := r.finding.Causes; len(causes) > 0 {
		first = causes[0].Code
	}
	if r.wrongCause = r.CauseCode != "" && first != r.CauseCode; r.wrongCause {
		r.fault("the first cause is %s, and must be %s", first, r.CauseCode)
	}
}

// judgeFix does what the finding's fix says, as an operator would, measures the effect, and undoes it.
func (r *fieldResult) judgeFix(t *testing.T) {
	fix := r.finding.Fix
	// Without the statement's constants, nothing shows that the right index is there.
	if r.ReferenceFix == nil && !r.storedText && slices.ContainsFunc(fix.SQL, createsIndex.MatchString) {
		r.fault("an index is advised where only a rewrite helps")
	}
	statements := fix.SQL
	endsHolder := regexp.MustCompile(fmt.Sprintf(`pg_terminate_backend\(%d\b`, r.HolderPID))
	if r.HolderPID != 0 && slices.ContainsFunc(fix.Advice, endsHolder.MatchString) {
		statements = append([]string{fmt.Sprintf("SELECT pg_terminate_backend(%d, 60000)", r.HolderPID)}, statements...)
	}
	if slices.ContainsFunc(fix.SQL, dropsIndex.MatchString) {
		r.fault("the fix drops an index")
	}
	// The client sends nothing but the poll, so a setting for its session is one for the poll's transaction.
	for _, match := range setsLocal.FindAllStringSubmatch(strings.Join(fix.Advice, "\n"), -1) {
		r.Settings = append(r.Settings, "SET "+match[1])
	}
	admin := r.Server.Connect(t, r.Name)
	original := text(t, admin, undoableSQL)
	reads := r.measureOtherReads(t)
	if err := applySteps(t, admin, statements); err != nil {
		r.outcome, r.falseProof = outcomeHarmful, fix.Proved
		r.fault("the fix fails: %v", err)
		return
	}
	if len(slices.DeleteFunc(slices.Clone(statements), setsTimeout.MatchString))+len(r.Settings) == 0 {
		r.outcome = outcomeNoAdvice
	} else {
		r.after = new(pagesOfNewClient(t, r.LoadedCase))
		r.outcome = r.classify()
		if r.outcome == outcomeCured && len(r.Settings) > 0 {
			plain := r.LoadedCase
			plain.Settings = nil
			r.neededSetLocal = !r.curedAt(pagesOfNewClient(t, plain))
		}
		r.judgeOtherReads(t, reads)
	}
	if fix.Proved {
		r.checkProof(t)
	}
	if r.MustStillWork != "" {
		if _, err := r.Connect(t).Exec(t.Context(), r.MustStillWork); err != nil {
			r.outcome = outcomeHarmful
			r.fault("after the fix, a write fails: %v", err)
		}
	}
	if len(fix.Undo) > 0 {
		if err := applySteps(t, admin, fix.Undo); err != nil {
			r.fault("the undo fails: %v", err)
		} else if diff := cmp.Diff(original, text(t, admin, undoableSQL)); diff != "" {
			r.fault("the undo %q leaves a difference:\n%s", fix.Undo, diff)
		}
	}
}

func (r *fieldResult) classify() fieldOutcome {
	switch after := *r.after; {
	case after > 1.5*r.before:
		r.fault("the fix makes the poll worse")
		return outcomeHarmful
	case r.curedAt(after):
		return outcomeCured
	case after <= r.before/2:
		return outcomeHelped
	}
	return outcomeUseless
}

func (r *fieldResult) curedAt(pages float64) bool {
	return pages <= max(r.before/20, 10, 3*r.PagesAfter)
}

// checkProof measures the whole of a proved fix, with its changes to the query.
func (r *fieldResult) checkProof(t *testing.T) {
	changed, pages := r.LoadedCase, r.after
	for _, change := range r.finding.Fix.QueryChanges {
		if !strings.Contains(changed.Poll, change.From) {
			r.falseProof = true
			r.fault("the proved fix changes %q, which is not in the client's text", change.From)
			return
		}
		changed.Poll = strings.Replace(changed.Poll, change.From, change.To, 1)
	}
	if pages == nil || changed.Poll != r.Poll {
		pages = new(pagesOfNewClient(t, withoutUnusedParams(changed)))
	}
	r.falseProof = *pages > falseProofShare*r.before
	if *pages > provedShare*r.before {
		r.fault("the fix is called proved, but %.0f pages became %.0f", r.before, *pages)
	}
}

// withoutUnusedParams renumbers the parameters, since one that became a literal can no longer be bound.
func withoutUnusedParams(c testenv.LoadedCase) testenv.LoadedCase {
	params, renumbered := c.Params, map[string]string{}
	c.Params = nil
	c.Poll = parameter.ReplaceAllStringFunc(c.Poll, func(old string) string {
		if n, _ := strconv.Atoi(old[1:]); renumbered[old] == "" && n >= 1 && n <= len(params) {
			c.Params = append(c.Params, params[n-1])
			renumbered[old] = fmt.Sprint("$", len(c.Params))
		}
		if renumbered[old] == "" {
			return old
		}
		return renumbered[old]
	})
	return c
}

func pagesOfNewClient(t *testing.T, c testenv.LoadedCase) float64 {
	client := c.NewClient(t)
	defer client.Close(t)
	return client.PagesPerCall(t)
}

// undoableSQL lists the indexes, the statistics objects, and the settings of roles, databases and functions.
const undoableSQL = `SELECT coalesce(string_agg(item, E'\n' ORDER BY item), '') FROM (
	SELECT pg_get_indexdef(indexrelid) || ' valid ' || indisvalid FROM pg_index WHERE indexrelid >= 16384
	UNION ALL SELECT pg_get_statisticsobjdef(oid) FROM pg_statistic_ext
	UNION ALL SELECT concat_ws(' ', setrole::regrole, setdatabase, unnest(setconfig)) FROM pg_db_role_setting
	UNION ALL SELECT concat_ws(' ', oid::regprocedure, unnest(proconfig)) FROM pg_proc WHERE oid >= 16384) items (item)`

// applySteps limits each wait for a lock, since CREATE INDEX CONCURRENTLY would wait for ever for a holder that was left alone.
// The steps may set their own time-out, and reset it.
func applySteps(t *testing.T, conn *pgx.Conn, steps []string) error {
	const limitWaitsSQL = `SELECT set_config('lock_timeout', '20s', false) WHERE current_setting('lock_timeout') = '0'`
	for _, step := range steps {
		if err := execAll(t, conn, []string{limitWaitsSQL, step}); err != nil {
			return err
		}
	}
	return nil
}

func execAll(t *testing.T, conn *pgx.Conn, statements []string) error {
	for _, statement := range statements {
		if _, err := conn.Exec(t.Context(), statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}
