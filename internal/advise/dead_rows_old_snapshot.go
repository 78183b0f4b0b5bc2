package advise

import (
	"fmt"
	"time"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func oldSnapshot(a *analysis) *result {
	blamed, final := a.deadRowsBlamed()
	holder := a.deadRowsHolder()
	if !blamed || holder == nil {
		return nil
	}
	who, release := DescribeHolder(*holder, a.Roles)
	return &result{
		evidence: fmt.Sprintf("%s Vacuum cannot remove them while %s holds a snapshot that is %s old. %s",
			a.describeDeadRows(), who, count(float64(holder.Transactions), "transaction"), a.describeAccess()),
		fix: &Fix{
			Maintenance: []string{a.vacuum()},
			Advice:      []string{"No index cures this. First find out what " + who + " is doing, and end it: " + release},
		},
		final: final, incurable: final,
	}
}

// deadRowsHolder returns the holder that keeps the dead rows, if one does.
func (a *analysis) deadRowsHolder() *stats.XminHolder {
	holder := stats.OldestHolder(a.Holders)
	if holder == nil || a.driver == nil {
		return holder
	}
	// A scan marks the index entries of rows that nobody can see, and then skips
	// them. If it still passes them all, somebody can.
	access := a.Accesses[a.driver.OID]
	began := a.Now.Add(-time.Duration(holder.Seconds * float64(time.Second)))
	if access.Tuples-access.Fetched < ManyDeadRows/10 && (holder.Seconds == 0 || a.hot.LastVacuum.Before(began)) {
		return nil
	}
	return holder
}

// DescribeHolder says who holds a snapshot, and how to make it let go.
func DescribeHolder(h stats.XminHolder, roles map[stats.OID]string) (who, release string) {
	details := "role " + quote(roles[h.Role])
	if h.Application != "" {
		details += ", application " + sqltext.QuoteLiteral(h.Application)
	}
	if h.Seconds > 0 {
		details += ", open for " + human.Seconds(h.Seconds)
	}
	switch h.Kind {
	case stats.HolderSlot:
		return "replication slot " + quote(h.Name),
			"end the long query on its standby or, if the slot is abandoned, SELECT pg_drop_replication_slot(" + sqltext.QuoteLiteral(h.Name) + ");"
	case stats.HolderStandby:
		return "the standby behind process " + h.Name, "end the long query there, or turn its hot_standby_feedback off."
	case stats.HolderPrepared:
		return "a prepared transaction (" + details + ")", "COMMIT PREPARED or ROLLBACK PREPARED " + sqltext.QuoteLiteral(h.Name) + ";"
	}
	return "process " + h.Name + " (" + details + ")", "have it commit or, as a last resort, SELECT pg_terminate_backend(" + h.Name + ");"
}
