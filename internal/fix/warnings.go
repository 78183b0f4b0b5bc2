package fix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// WhereToRun is the first warning of every fix that has steps.
const WhereToRun = "Run the SQL on the primary, as the table's owner, outside a transaction, and with no statement_timeout."

const behindPgBouncer = "Behind PgBouncer, run RECONNECT on its admin console instead."

func (w *writer) condition(format string, args ...any) {
	w.Conditions = union(w.Conditions, fmt.Sprintf(format, args...))
}

func (w *writer) cost(format string, args ...any) {
	w.Costs = union(w.Costs, fmt.Sprintf(format, args...))
}

// warn says what can keep the steps from working, what they can block, and what they cost.
func (w *writer) warn(c Candidate) {
	if len(w.Steps) > 0 {
		w.Conditions = slices.Insert(w.Conditions, 0, WhereToRun)
	}
	if slices.ContainsFunc(slices.Concat(w.Steps, w.UndoSteps()), Step.blocks) {
		w.condition("The steps under lock_timeout wait for the table's open transactions, and block others meanwhile. If one times out, run it again before the next. " +
			"A pooler in transaction mode would lose that setting, so connect directly.")
	}
	if len(c.StorageParameters) > 0 {
		w.warnOfIdleParameters(c.Vacuum)
	}
	if w.OldTransaction != "" && (len(c.Indexes) > 0 || c.Reindex != nil) {
		w.condition("A concurrent build waits for every older transaction, and %s has one open.", w.OldTransaction)
	}
	if len(c.Indexes) == 0 {
		return
	}
	if w.MayPrepare && (len(c.Settings) == 0 || w.Scan.Query.Function != nil) {
		w.condition("A connection that has prepared the statement can keep its generic plan. If the pages do not fall, have the poller reconnect. %s", behindPgBouncer)
	}
	for _, i := range c.Indexes {
		w.estimateSize(i)
		w.warnOfLostHOTUpdates(i)
		w.warnOfLongKeys(i)
		w.warnOfRedundancy(i)
	}
	w.cost("If a concurrent build fails it leaves an invalid index, which slows writes and serves no query. Drop it and try again.")
	w.Upkeep = append(w.Upkeep, "Have the poller back off when it finds nothing.")
	if w.Scan.Locks && !w.Scan.SkipLocked {
		w.Upkeep = append(w.Upkeep, "With several pollers, add SKIP LOCKED so that they do not queue behind one another.")
	}
}

// warnOfIdleParameters says where a table's autovacuum settings have no effect.
func (w *writer) warnOfIdleParameters(table *stats.Relation) {
	if table.ServerAutovacuumOff {
		w.remark("Autovacuum is off for the whole server, so a table's settings do nothing and the dead rows will come back. " +
			"Have a superuser turn it on, with ALTER SYSTEM SET autovacuum = on; and then SELECT pg_reload_conf(); or run the VACUUM on a schedule.")
	}
	if table.Parent != 0 {
		w.condition("A new partition does not inherit storage parameters. Have whatever creates the partitions give each the settings that %s gets here.", quote(table.Name.Name))
	}
}

func (w *writer) estimateSize(i NewIndex) {
	var rows float64
	for _, table := range w.Catalog.Family(i.Table) {
		rows += float64(table.LiveRows)
	}
	switch keys, size := w.Values.Mask(i.KeysSQL()), human.Bytes(i.Bytes(rows)); {
	case rows == 0 || w.Proof != nil || i.Method == "gin": // which has an unknown number of entries for a row
	case i.Where.IsTrue():
		w.cost("By estimate, the index %s takes about %s.", keys, size)
	default:
		w.cost("The index %s holds only the rows that match its predicate: by estimate, %s if all of them did.", keys, size)
	}
}

// warnOfLostHOTUpdates names the columns that no index has yet.
func (w *writer) warnOfLostHOTUpdates(i NewIndex) {
	table := w.Catalog.Largest(i.Table)
	var names []string
	for _, column := range i.Columns() {
		if !slices.ContainsFunc(w.Indexes.Of(table), func(other query.TableIndex) bool { return slices.Contains(other.Columns(), column) }) {
			names = union(names, quote(column.Name))
		}
	}
	var share string
	if table.Updates > 0 {
		share = fmt.Sprintf(" So far, %s of this table's updates were HOT.", human.Percent(float64(table.HOTUpdates)/float64(table.Updates)))
	}
	if len(names) > 0 {
		w.cost("An UPDATE that changes %s can no longer be HOT: it will write to every index.%s", strings.Join(names, " or "), share)
	}
}

// shortTypes are those of an expression that is short, however long its columns are.
var shortTypes = []string{"bool", "int2", "int4", "int8", "float8", "uuid"}

// warnOfLongKeys names the B-tree keys whose values are short today, but whose type sets no limit.
func (w *writer) warnOfLongKeys(i NewIndex) {
	const refuses = "the index will refuse a row whose keys exceed about 2,700 bytes."
	var names []string
	for _, key := range i.Keys {
		unlimited := !slices.Contains(shortTypes, key.Type) &&
			slices.ContainsFunc(key.Columns, func(c *stats.Column) bool { return c.MaxBytes == 0 && c.Category != stats.CategoryNumber })
		constant := i.Where.Has(func(t *query.Predicate) bool { return t.Key == key.SQL && t.Operator == query.Equal })
		if i.Method == "btree" && unlimited && !constant && !w.Indexes.InBTree(i.Table, key, i.Where) {
			names = append(names, w.Values.Mask(key.SQL))
		}
	}
	switch keys := strings.Join(names, " or "); {
	case keys == "":
	case w.Catalog.HasToast(i.Table) && !w.LengthsMeasured:
		w.condition("The table has long values in some column. Make sure that it is not %s: %s", keys, refuses)
	default:
		w.cost("Nothing suggests that %s holds long values. If that changes, %s", keys, refuses)
	}
}

func (w *writer) warnOfRedundancy(i NewIndex) {
	for _, other := range w.Indexes.Of(i.Table) {
		if !other.Unique && !other.Constraint && len(other.Included) == 0 && i.Includes(other.Index) {
			w.cost("The new index makes %s redundant: it has the same leading keys and the same rows.", quote(other.Name))
		}
	}
}
