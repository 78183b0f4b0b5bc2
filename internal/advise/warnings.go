package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// conditions say what can keep a fix from working, and what it can block.
func (a *analysis) conditions(fix Fix) (warnings []string) {
	for _, i := range fix.Indexes {
		if i.Table.PartitionKey != "" {
			warnings = append(warnings, "CREATE INDEX ON ONLY, and the undo's DROP INDEX, wait for the open transactions on "+quote(i.Table.Name.Name)+
				", and block its writes meanwhile. Run those under SET lock_timeout = '2s', and try again if they time out.")
		}
		if a.hasToast(&query.Scan{Table: i.Table}) && a.Copy == nil {
			warnings = append(warnings, a.unlimitedKeys(i))
		}
	}
	if holder := a.oldestTransaction(); holder != nil && (len(fix.Indexes) > 0 || fix.Reindex != nil) {
		who, _ := DescribeHolder(*holder, a.Roles)
		warnings = append(warnings, "A concurrent build waits for every older transaction, and "+who+" has one open.")
	}
	if len(fix.Indexes) > 0 && a.mayBeGeneric() && (len(fix.Settings) == 0 || a.scan.Query.Function != nil) {
		warnings = append(warnings, "A connection that has prepared the statement can keep its generic plan. If the pages do not fall, have the poller reconnect.")
	}
	return distinct(warnings)
}

// costs say what a fix's indexes cost.
func (a *analysis) costs(fix Fix, measured bool) (warnings []string) {
	for _, i := range fix.Indexes {
		if !measured {
			warnings = append(warnings, a.estimatedSize(i))
		}
		warnings = append(warnings, a.lostHOTUpdates(i), a.unlimitedKeys(i), a.redundant(i))
	}
	return distinct(warnings)
}

func distinct(warnings []string) []string {
	return union(nil, slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" }))
}

func (a *analysis) oldestTransaction() *stats.XminHolder {
	return stats.OldestHolder(slices.DeleteFunc(slices.Clone(a.Holders), func(h stats.XminHolder) bool { return h.Database == 0 }))
}

func (s Setting) effect() string {
	if s == CheapRandomReads {
		return "are planned as if random reads were cheap, which suits SSDs and cached data"
	}
	return "are planned at every call, which takes some CPU"
}

// indexBytes is about the size of a new B-tree.
func indexBytes(i query.Index, rows float64) float64 {
	const entryHeader, fillFactor, usualText = 12, 0.9, 32
	keyBytes := 0
	for _, key := range i.Keys {
		for _, column := range key.Columns {
			switch {
			case column.Stats != nil:
				keyBytes += column.Stats.MeanBytes
			case column.MaxBytes > 0 && column.MaxBytes < usualText:
				keyBytes += column.MaxBytes
			default:
				keyBytes += usualText
			}
		}
	}
	for _, column := range i.Included {
		keyBytes += min(max(column.MaxBytes, 8), usualText)
	}
	return rows * float64(entryHeader+(keyBytes+7)/8*8) / fillFactor
}

func (a *analysis) estimatedSize(i NewIndex) string {
	var rows float64
	for _, table := range a.Catalog.Family(i.Table) {
		rows += float64(table.LiveRows)
	}
	switch size := human.Bytes(indexBytes(i.Index, rows)); {
	case rows == 0:
		return ""
	case i.Where.IsTrue():
		return fmt.Sprintf("By estimate, the index %s takes about %s.", a.shown(i.KeysSQL()), size)
	default:
		return fmt.Sprintf("The index %s holds only the rows that match its predicate: by estimate, %s if all of them did.", a.shown(i.KeysSQL()), size)
	}
}

// lostHOTUpdates names the columns that no index has yet.
func (a *analysis) lostHOTUpdates(i NewIndex) string {
	hot := a.hottest(i.Table)
	var indexed []*stats.Column
	for _, other := range a.indexesOf(hot) {
		indexed = append(indexed, other.Columns()...)
	}
	var names []string
	for _, column := range i.Columns() {
		if !slices.Contains(indexed, column) {
			names = union(names, []string{quote(column.Name)})
		}
	}
	if len(names) == 0 {
		return ""
	}
	warning := "An UPDATE that changes " + strings.Join(names, " or ") + " can no longer be HOT: it will write to every index."
	if hot.Updates > 0 {
		warning += fmt.Sprintf(" So far, %s of this table's updates were HOT.", human.Percent(float64(hot.HOTUpdates)/float64(hot.Updates)))
	}
	return warning
}

// unlimitedKeys names the B-tree keys whose values are short today, but whose type sets no limit.
func (a *analysis) unlimitedKeys(i NewIndex) string {
	var names []string
	for _, key := range i.Keys {
		unlimited := slices.ContainsFunc(key.Columns, func(c *stats.Column) bool { return c.MaxBytes == 0 && c.Category != stats.CategoryNumber })
		pinned := i.Where.Has(func(t *query.Predicate) bool { return t.Key == key.SQL && t.Operator == query.Equal })
		if i.Method == "btree" && unlimited && !pinned && !a.isBTreeKey(key, &query.Scan{Table: i.Table, Where: i.Where}) {
			names = append(names, a.shown(key.SQL))
		}
	}
	if len(names) == 0 {
		return ""
	}
	if a.hasToast(&query.Scan{Table: i.Table}) && a.Copy == nil {
		return "The table has long values in some column. Make sure that it is not " + strings.Join(names, " or ") +
			": the index will refuse a row whose keys exceed about 2,700 bytes."
	}
	return "Nothing suggests that " + strings.Join(names, " or ") + " holds long values. If that changes, the index will refuse a row whose keys exceed about 2,700 bytes."
}

func (a *analysis) redundant(i NewIndex) string {
	var names []string
	for _, other := range a.indexesOf(i.Table) {
		if !other.Unique && !other.Constraint && len(other.Included) == 0 && includes(i.Index, other.Index) {
			names = append(names, quote(other.Name))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "The new index makes " + strings.Join(names, " and ") + " redundant: it has the same leading keys and the same rows."
}

func (a *analysis) upkeep(fix Fix) (notes []string) {
	if a.has(OldSnapshot) {
		notes = append(notes, "Set idle_in_transaction_session_timeout, and keep long reports off this server.")
	}
	if len(fix.Indexes) == 0 {
		return notes
	}
	notes = append(notes, "If a concurrent build fails it leaves an invalid index, which slows writes and serves no query. Drop it and try again.",
		"Have the poller back off when it finds nothing.")
	if a.scan.Locks && !a.scan.SkipLocked {
		notes = append(notes, "With several pollers, add SKIP LOCKED so that they do not queue behind one another.")
	}
	return notes
}
