package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// Vacuums are left out: their snapshots hold nothing back. A slot's
// catalog_xmin is too, since it pins only catalog rows.
const xminHoldersSQL = `SELECT CASE backend_type WHEN 'walsender' THEN 'standby' ELSE 'backend' END, pid::text, application_name,
		CASE WHEN backend_type <> 'walsender' THEN datid END, usesysid,
		greatest(age(backend_xmin), age(backend_xid)), extract(epoch FROM now() - xact_start)::float8
	FROM pg_stat_get_activity(NULL)
	WHERE (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL) AND pid <> pg_backend_pid()
		AND backend_type IS DISTINCT FROM 'autovacuum worker'
		AND pid NOT IN (SELECT pid FROM pg_stat_get_progress_info('VACUUM'))
	UNION ALL
	SELECT 'slot', slot_name::text, NULL, NULL, NULL, age(xmin), NULL FROM pg_get_replication_slots() WHERE xmin IS NOT NULL
	UNION ALL
	SELECT 'prepared_transaction', gid, NULL, dbid, ownerid, age(transaction), extract(epoch FROM now() - prepared)::float8
	FROM pg_prepared_xact()`

// XminHolders lists everything that holds a snapshot.
func (s *Session) XminHolders(ctx context.Context) ([]stats.XminHolder, error) {
	var holders []stats.XminHolder
	err := s.Read(ctx, Query{SQL: xminHoldersSQL, RawText: true, Each: func(r *Row) {
		holders = append(holders, stats.XminHolder{
			Kind: stats.XminHolderKind(r.Text()), Name: r.Text(), Application: r.Text(), Database: r.OID(), Role: r.OID(),
			Transactions: max(r.Int(), 0), Seconds: max(r.Float(), 0),
		})
	}})
	return holders, err
}
