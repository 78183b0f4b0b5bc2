package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxCallDepth is how many functions deep the tables of a statement are looked for.
const maxCallDepth = 3

// A Function is one in SQL or PL/pgSQL that a statement calls.
type Function struct {
	Name string
	// Signature names it for ALTER FUNCTION.
	Signature string
	// Arguments are the names of its input parameters, with "" for one that has none.
	Arguments []string
	Body      string
}

// A BEGIN ATOMIC body has no source, so its dependencies are written out as statements.
const functionsSQL = `SELECT p.proname, p.oid::regprocedure::text,
		(SELECT string_agg(name, E'\n' ORDER BY n) FROM unnest(p.proargnames, p.proargmodes) WITH ORDINALITY a (name, mode, n)
			WHERE coalesce(mode, 'i') IN ('i', 'b', 'v')),
		left(p.prosrc, 100000) || coalesce((
			SELECT string_agg(DISTINCT E'\n; TABLE ' || d.refobjid::regclass::text, '') FROM pg_depend d
			WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.refclassid = 'pg_class'::regclass), '')
	FROM unnest($1::name[], $2::name[]) wanted (nspname, proname)
	JOIN pg_proc p USING (proname) JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
	WHERE wanted.nspname IN ('', n.nspname) AND p.oid >= 16384 AND l.lanname IN ('sql', 'plpgsql') LIMIT 100`

// Functions reads the named functions and those that they call, callers first.
func (s *Session) Functions(ctx context.Context, names []sqltext.Name) ([]Function, error) {
	var functions []Function
	for depth := 0; depth < maxCallDepth && len(names) > 0; depth++ {
		var called []sqltext.Name
		err := s.Read(ctx, Query{SQL: functionsSQL, Args: nameArrays(names), Each: func(r *Row) {
			function := Function{Name: r.Text(), Signature: r.Text(), Arguments: strings.Split(r.Text(), "\n"), Body: r.Text()}
			_, calls := sqltext.References(function.Body)
			functions, called = append(functions, function), appendNew(called, calls)
		}})
		if err != nil {
			return nil, err
		}
		names = called
	}
	return functions, nil
}

// Without the test of relhassubclass, pg_inherits is scanned once for every partition when most of its rows have one parent.
const candidatesSQL = `WITH RECURSIVE reach (position, root, oid) AS (
		SELECT wanted.position, c.oid, c.oid
		FROM unnest($1::name[], $2::name[]) WITH ORDINALITY wanted (nspname, relname, position)
		JOIN pg_class c USING (relname) JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE wanted.nspname IN ('', n.nspname) AND c.relkind IN ('r', 'm', 'p', 'v') AND c.oid >= 16384
	UNION
		SELECT position, root, below.oid FROM reach, LATERAL (
			SELECT inhrelid FROM pg_inherits WHERE inhparent = reach.oid AND (SELECT relhassubclass FROM pg_class WHERE oid = reach.oid)
			UNION ALL
			SELECT d.refobjid FROM pg_class v JOIN pg_rewrite w ON w.ev_class = v.oid
			JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid AND d.refclassid = 'pg_class'::regclass
			WHERE v.oid = reach.oid AND v.relkind = 'v') below (oid))
	SELECT position, root, oid FROM reach ORDER BY 1, 2, 3`

// Resolve finds what a statement's names may stand for, and those in the functions
// that it calls. Each name that exists gives one list: the statement's search_path is
// not known, so a bare name has a candidate in every schema that has it.
func (s *Session) Resolve(ctx context.Context, relations []sqltext.Name, functions []Function) ([][]stats.RelationCandidate, error) {
	relations = slices.Clone(relations)
	for _, function := range functions {
		read, _ := sqltext.References(function.Body)
		relations = appendNew(relations, read)
	}
	if len(relations) == 0 {
		return nil, nil
	}

	var names [][]stats.RelationCandidate
	var lastPosition int64
	err := s.Read(ctx, Query{SQL: candidatesSQL, Args: nameArrays(relations), Each: func(r *Row) {
		position, root, table := r.Int(), r.OID(), r.OID()
		if position != lastPosition {
			names, lastPosition = append(names, nil), position
		}
		candidates := &names[len(names)-1]
		if n := len(*candidates); n == 0 || (*candidates)[n-1].Relation != root {
			*candidates = append(*candidates, stats.RelationCandidate{Relation: root})
		}
		last := &(*candidates)[len(*candidates)-1]
		last.Tables = append(last.Tables, table)
	}})
	return names, err
}

func appendNew(names, more []sqltext.Name) []sqltext.Name {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func nameArrays(names []sqltext.Name) []string {
	schemas, bare := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		schemas[i], bare[i] = name.Schema, name.Name
	}
	return []string{TextArray(schemas), TextArray(bare)}
}
