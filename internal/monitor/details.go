package monitor

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// readDetails reads what the candidates' series need. Of a valid index that was read last time, only its row in pg_class
// can have anything that the counts lack, which spares the server three joins.
func (db *database) readDetails(ctx context.Context, session *postgres.Session, tableOIDs, indexOIDs []stats.OID) error {
	var fresh, again []stats.OID
	wanted := make(map[stats.OID]bool, len(indexOIDs))
	for _, oid := range indexOIDs {
		if i := db.counts.Index(oid); i != nil && i.Valid && db.indexDetails[oid] != nil && db.counts.Table(i.Table) != nil {
			again, wanted[oid] = append(again, oid), true
		} else {
			fresh = append(fresh, oid)
		}
	}
	tables, indexes, err := session.Details(ctx, tableOIDs, fresh)
	if err != nil {
		return err
	}
	err = session.IndexSizes(ctx, again, func(oid stats.OID, name string, bytes int64) {
		if wanted[oid] {
			i := db.counts.Index(oid)
			t := db.counts.Table(i.Table)
			indexes[oid] = &stats.Index{
				Schema: db.counts.Schemas[t.Schema], Table: t.Name, Name: name, Bytes: bytes,
				Scans: i.Scans, TuplesRead: i.TuplesRead, TuplesFetched: i.TuplesFetched, Partial: db.indexDetails[oid].Partial,
			}
		}
	})
	if err == nil {
		db.tableDetails, db.indexDetails = tables, indexes
	}
	return err
}
