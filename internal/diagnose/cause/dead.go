package cause

import (
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// manyDeadRows is the least that could explain a hundred pages.
	manyDeadRows = 1000
	// manyPages is what the live rows alone must cost for an index to be worth a word as well.
	manyPages = 100
	// staleShare of the rows changed since ANALYZE can mislead the planner about a rare state.
	staleShare = 0.02
)

func (c *casework) hasDeadRows() bool { return !c.OnCopy && c.hot.DeadRows >= manyDeadRows }

// deadRowsDominate reports whether the statement would be cheap without them.
func (c *casework) deadRowsDominate() bool {
	dead, live := float64(c.hot.DeadRows), float64(c.hot.LiveRows)
	return c.hasDeadRows() && dead > live && c.Pages*live/(live+dead) < manyPages
}

// culprit returns the holder that keeps the dead rows, if one does.
func (c *casework) culprit() *stats.XminHolder {
	if len(c.Holders) == 0 {
		return nil
	}
	oldest := slices.MaxFunc(c.Holders, func(a, b stats.XminHolder) int { return int(a.Transactions - b.Transactions) })
	// A scan marks the index entries of rows that nobody can see, and then skips
	// them. If it still passes them all, somebody can.
	if c.driver != nil {
		access := c.Accesses[c.driver.OID]
		began := c.Now.Add(-time.Duration(oldest.Seconds * float64(time.Second)))
		if access.Tuples-access.Fetched < manyDeadRows/10 && (oldest.Seconds == 0 || c.hot.LastVacuum.Before(began)) {
			return nil
		}
	}
	return &oldest
}

func (c *casework) blameDeadRows() {
	rows := fmt.Sprintf("%s has %s and %s.", quote(c.hot.Name.Name), count(float64(c.hot.DeadRows), "dead row"), count(float64(c.hot.LiveRows), "live one"))
	vacuum := "VACUUM (ANALYZE) " + c.hot.SQLName() + ";"
	if holder := c.culprit(); holder != nil {
		who, release := c.describeHolder(*holder)
		c.blame(OldSnapshot, "%s Vacuum cannot remove them while %s holds a snapshot that is %s old. %s",
			rows, who, count(float64(holder.Transactions), "transaction"), c.describeAccess())
		c.Fixes = append(c.Fixes, Fix{SQL: []string{vacuum}, Advice: []string{"No index cures this. First find out what " + who + " is doing, and end it: " + release}})
		c.Upkeep = append(c.Upkeep, "Set idle_in_transaction_session_timeout, and keep long reports off this server.")
		return
	}
	last := "It has not been vacuumed since its counters began"
	if !c.hot.LastVacuum.IsZero() {
		last = "It was last vacuumed " + human.Seconds(max(c.Now.Sub(c.hot.LastVacuum).Seconds(), 0)) + " ago"
	}
	settings := "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000"
	if c.hot.AutovacuumOff {
		last, settings = last+", and autovacuum is off for it", "autovacuum_enabled = on, "+settings
	}
	c.blame(VacuumLag, "%s %s. %s", rows, last, c.describeAccess())
	c.Fixes = append(c.Fixes, Fix{
		SQL:    []string{vacuum, "ALTER TABLE " + c.hot.SQLName() + " SET (" + settings + ");"},
		Advice: []string{"No index cures this. The settings make autovacuum come sooner."},
	})
}

func (c *casework) describeHolder(h stats.XminHolder) (who, release string) {
	since := ""
	if h.Seconds > 0 {
		since = ", open for " + human.Seconds(h.Seconds)
	}
	switch h.Kind {
	case stats.HolderSlot:
		return "replication slot " + quote(h.Name),
			"end the long query on its standby or, if the slot is abandoned, SELECT pg_drop_replication_slot(" + sqltext.QuoteLiteral(h.Name) + ");"
	case stats.HolderStandby:
		return "the standby behind process " + h.Name, "end the long query there, or turn its hot_standby_feedback off."
	case stats.HolderPrepared:
		return "a prepared transaction (role " + quote(c.Roles[h.Role]) + since + ")", "COMMIT PREPARED or ROLLBACK PREPARED " + sqltext.QuoteLiteral(h.Name) + ";"
	}
	return "process " + h.Name + " (role " + quote(c.Roles[h.Role]) + since + ")", "have it commit or, as a last resort, SELECT pg_terminate_backend(" + h.Name + ");"
}

// staleStatistics blames them if enough has changed since the last ANALYZE, and returns the statement that mends that.
func (c *casework) staleStatistics() []string {
	changed := float64(c.hot.ChangedSinceAnalyze)
	if c.OnCopy || changed < manyDeadRows || changed < staleShare*float64(c.hot.LiveRows) {
		return nil
	}
	c.blame(StaleStatistics, "%s of %s have changed since the last ANALYZE, so the planner may expect rows that are no longer waiting.",
		count(changed, "row"), number(float64(c.hot.LiveRows)))
	return []string{"ANALYZE " + c.Table.SQLName() + ";"}
}
