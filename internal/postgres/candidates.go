package postgres

import (
	"context"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/stats"
)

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
