package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxCallDepth is how many functions deep the tables of a statement are looked for.
const maxCallDepth = 3

// A BEGIN ATOMIC body has no source, so its dependencies are written out as statements.
const functionBodiesSQL = `SELECT
		left(p.prosrc, 100000) || coalesce((
			SELECT string_agg(DISTINCT E'\n; TABLE ' || d.refobjid::regclass::text, '') FROM pg_depend d
			WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.refclassid = 'pg_class'::regclass), '')
	FROM unnest($1::name[], $2::name[]) wanted (nspname, proname)
	JOIN pg_proc p USING (proname) JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
	WHERE wanted.nspname IN ('', n.nspname) AND p.oid >= 16384 AND l.lanname IN ('sql', 'plpgsql') LIMIT 100`

// What a write to a relation runs, written out as statements: its triggers, and a materialized view's query.
const targetCodeSQL = `SELECT DISTINCT code FROM unnest($1::name[], $2::name[]) wanted (nspname, relname)
	JOIN pg_class c USING (relname) JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
		SELECT 'SELECT ' || tgfoid::regproc::text || '()' FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D'
		UNION ALL
		SELECT CASE d.refclassid WHEN 'pg_class'::regclass THEN 'TABLE ' || d.refobjid::regclass::text ELSE 'SELECT ' || d.refobjid::regproc::text || '()' END
		FROM pg_rewrite w JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid
		WHERE w.ev_class = c.oid AND d.refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass)) run (code)
	WHERE wanted.nspname IN ('', n.nspname) AND c.oid >= 16384 ORDER BY 1 LIMIT 100`

// RelationsBehind returns the relations that are named by some functions, by what runs when targets are written to, and by what those run in turn.
func (s *Session) RelationsBehind(ctx context.Context, functions []sqltext.Name, targets ...sqltext.Name) (relations []sqltext.Name, err error) {
	functions = slices.Clone(functions)
	note := func(r *Row) {
		read, called, written := sqltext.ReferencesAndTargets(r.Text())
		relations, functions, targets = appendNew(relations, read), appendNew(functions, called), appendNew(targets, written)
	}
	follow := func(sql string, names *[]sqltext.Name) {
		if len(*names) > 0 && err == nil {
			args := nameArrays(*names)
			*names = nil
			err = s.Read(ctx, Query{SQL: sql, Args: args, Each: note})
		}
	}
	for range maxCallDepth {
		follow(targetCodeSQL, &targets)
		follow(functionBodiesSQL, &functions)
	}
	return relations, err
}

// Without the test of relhassubclass, pg_inherits is scanned once for every partition when most of its rows have one parent.
const candidatesSQL = `WITH RECURSIVE reach (position, root, schema, oid) AS (
		SELECT wanted.position, c.oid, n.nspname, c.oid
		FROM unnest($1::name[], $2::name[]) WITH ORDINALITY wanted (nspname, relname, position)
		JOIN pg_class c USING (relname) JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE wanted.nspname IN ('', n.nspname) AND c.relkind IN ('r', 'm', 'p', 'v', 'f') AND c.relpersistence <> 't' AND c.oid >= 16384
	UNION
		SELECT position, root, schema, below.oid FROM reach, LATERAL (
			SELECT inhrelid FROM pg_inherits WHERE inhparent = reach.oid AND (SELECT relhassubclass FROM pg_class WHERE oid = reach.oid)
			UNION ALL
			SELECT d.refobjid FROM pg_class v JOIN pg_rewrite w ON w.ev_class = v.oid
			JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid AND d.refclassid = 'pg_class'::regclass
			WHERE v.oid = reach.oid AND v.relkind = 'v') below (oid))
	SELECT position, root, oid, schema FROM reach ORDER BY 1, 2, 3`

// Resolve finds what a statement's names may stand for. Each name that exists gives one list,
// and a bare name has a candidate in every schema that has it.
func (s *Session) Resolve(ctx context.Context, relations []sqltext.Name) ([][]stats.RelationCandidate, error) {
	relations = appendNew(nil, relations)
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
			*candidates = append(*candidates, stats.RelationCandidate{Relation: root, Schema: r.Text()})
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
	return []string{sqltext.Array(schemas), sqltext.Array(bare)}
}

const candidateFactsSQL = `SELECT c.oid,
		$2::oid <> 0 AND (has_schema_privilege($2::oid, c.relnamespace, 'USAGE') AND has_any_column_privilege($2::oid, c.oid, 'SELECT, INSERT, UPDATE')) IS FALSE,
		(SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND attname = ANY ($3::name[]))
	FROM unnest($1::oid[]) wanted (oid) JOIN pg_class c USING (oid)`

// DescribeCandidates sets Denied and Columns where a name has several candidates. columns is an array literal. Role 0 is any role.
func (s *Session) DescribeCandidates(ctx context.Context, names [][]stats.RelationCandidate, role stats.OID, columns string) error {
	var oids []stats.OID
	byOID := map[stats.OID]*stats.RelationCandidate{}
	for _, candidates := range names {
		for i := 0; len(candidates) > 1 && i < len(candidates); i++ {
			oids, byOID[candidates[i].Relation] = append(oids, candidates[i].Relation), &candidates[i]
		}
	}
	return s.Read(ctx, Query{SQL: candidateFactsSQL, Args: []string{IntArray(oids), strconv.Itoa(int(role)), columns}, Each: func(r *Row) {
		if c := byOID[r.OID()]; c != nil {
			c.Denied, c.Columns = r.Bool(), int(r.Int())
		}
	}})
}
