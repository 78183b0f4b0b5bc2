package postgres

import "context"

// HolderKind is a kind of thing that can keep dead rows from being vacuumed.
type HolderKind string

// The kinds of holder.
const (
	HolderBackend  HolderKind = "backend"
	HolderSlot     HolderKind = "slot"
	HolderStandby  HolderKind = "standby"
	HolderPrepared HolderKind = "prepared_transaction"
)

// HolderKinds lists every kind.
var HolderKinds = []HolderKind{HolderBackend, HolderSlot, HolderStandby, HolderPrepared}

// Holder is something that holds a snapshot or a transaction ID.
type Holder struct {
	Kind HolderKind
	// Name is a process ID, a slot's name or a prepared transaction's identifier.
	Name string
	// Database is zero for holders that affect every database.
	Database, Role OID
	// Transactions is the snapshot's age in transaction IDs.
	Transactions int64
	// Seconds is the age of the transaction. Slots and standbys have none.
	Seconds float64
}

// Vacuums are left out: their snapshots hold nothing back. A slot's
// catalog_xmin is too, since it pins only catalog rows.
const holdersSQL = `SELECT CASE backend_type WHEN 'walsender' THEN 'standby' ELSE 'backend' END, pid::text,
		CASE WHEN backend_type <> 'walsender' THEN datid END, usesysid,
		greatest(age(backend_xmin), age(backend_xid)), extract(epoch FROM now() - xact_start)::float8
	FROM pg_stat_get_activity(NULL)
	WHERE (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL) AND pid <> pg_backend_pid()
		AND backend_type IS DISTINCT FROM 'autovacuum worker'
		AND pid NOT IN (SELECT pid FROM pg_stat_get_progress_info('VACUUM'))
	UNION ALL
	SELECT 'slot', slot_name::text, NULL, NULL, age(xmin), NULL FROM pg_get_replication_slots() WHERE xmin IS NOT NULL
	UNION ALL
	SELECT 'prepared_transaction', gid, dbid, ownerid, age(transaction), extract(epoch FROM now() - prepared)::float8
	FROM pg_prepared_xact()`

// Holders lists everything that holds a snapshot.
func (s *Session) Holders(ctx context.Context) ([]Holder, error) {
	var holders []Holder
	err := s.Read(ctx, Query{SQL: holdersSQL, RawText: true, Each: func(r *Row) {
		holders = append(holders, Holder{
			Kind: HolderKind(r.Text()), Name: r.Text(), Database: r.OID(), Role: r.OID(),
			Transactions: max(r.Int(), 0), Seconds: max(r.Float(), 0),
		})
	}})
	return holders, err
}
