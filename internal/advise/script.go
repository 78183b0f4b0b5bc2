package advise

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxNameBytes is where the server cuts a name.
const maxNameBytes = 63

// AdvisedNames matches every name that an advised index or statistics object can have.
const AdvisedNames = `_(pending|poll)[0-9]*$`

var advisedName = regexp.MustCompile(AdvisedNames)

// A Script is a fix as a person applies it.
type Script struct {
	// SQL is all that must be run, in order. Undo takes it back.
	SQL, Undo []string
	Changes   []Change
	Advice    []string
	// Warnings start with the Conditions, without which the fix may not work or may block the application.
	Warnings, Conditions []string
	// Upkeep is what keeps the statement cheap.
	Upkeep []string
}

// A Change replaces a part of the statement's text.
type Change struct{ From, To string }

type scriptWriter struct {
	*analysis
	Script
	taken  map[string]bool
	basis  Basis
	masker masker
}

// Basis says how far a fix was checked.
type Basis int

// The bases.
const (
	Unmeasured Basis = iota
	Measured
	Proved
)

// Script writes a fix out.
func (d Diagnosis) Script(fix Fix, basis Basis) Script {
	if len(fix.Rewrites) > 0 && d.analysis.HideText {
		return Script{Advice: append(slices.Clone(fix.Advice), "The fix is a change to the query's text, which the exporter does not show. pgflatline diagnose prints it.")}
	}
	w := &scriptWriter{analysis: d.analysis, taken: map[string]bool{}, basis: basis, masker: masker{analysis: d.analysis}}
	w.SQL, w.Undo, w.Advice = slices.Clone(fix.Maintenance), slices.Clone(fix.UndoMaintenance), slices.Clone(fix.Advice)
	for _, name := range w.Catalog.IndexNames {
		w.taken[name] = true
	}
	if i := fix.Reindex; i != nil {
		w.step("REINDEX INDEX CONCURRENTLY "+i.Table.Sibling(i.Name), "")
	}
	for _, i := range fix.Indexes {
		w.createIndex(i)
	}
	analyze := fix.Analyze
	if s := fix.Statistics; s != nil {
		name := s.Table.Sibling(w.freeName(s.Table, "_poll", s.ColumnList()+" FROM "+s.Table.SQLName()))
		w.step(fmt.Sprintf("CREATE STATISTICS %s (mcv) ON %s FROM %s", name, s.ColumnList(), s.Table.SQLName()), "DROP STATISTICS "+name)
		analyze = union(analyze, []*stats.Relation{s.Table})
	}
	for _, table := range analyze {
		w.step("ANALYZE "+table.SQLName(), "")
	}
	for _, setting := range fix.Settings {
		w.set(setting)
	}
	w.changeQuery(fix.Rewrites)
	w.Conditions, w.Upkeep = union(w.conditions(fix), w.Conditions), w.upkeep(fix)
	w.Warnings = union(w.Conditions, w.costs(fix, basis != Unmeasured))
	w.hideValues()
	return w.Script
}

func (w *scriptWriter) changeQuery(rewrites []*query.Rewrite) {
	for _, rewrite := range rewrites {
		w.Changes = append(w.Changes, Change{w.masker.mask(rewrite.From), w.masker.mask(rewrite.To)})
	}
}

// hideValues moves all the SQL to the advice if a part of it has a placeholder.
func (w *scriptWriter) hideValues() {
	if len(w.masker.hidden) == 0 || len(w.SQL) == 0 {
		return
	}
	w.Advice = append(w.Advice, "The index needs a value from the query, which could be private. If it is the same in every call, "+
		"put the query's literal in the place of each <value>, and run: "+strings.Join(w.SQL, " "), "To undo that: "+strings.Join(w.Undo, " "))
	w.SQL, w.Undo = nil, nil
}

func concurrently(createIndex string) string {
	return strings.Replace(createIndex, " INDEX ", " INDEX CONCURRENTLY ", 1)
}

// step adds a statement, and puts the one that undoes it, if any, before the others.
func (w *scriptWriter) step(sql, undo string) {
	if w.SQL = append(w.SQL, sql+";"); undo != "" {
		w.Undo = slices.Insert(w.Undo, 0, undo+";")
	}
}

// set changes a whole role only if that is proved to be needed, and can harm nothing else.
func (w *scriptWriter) set(setting Setting) {
	var target, before string
	switch f := w.scan.Query.Function; {
	case f != nil:
		target = "ROUTINE " + f.Signature
		for _, item := range f.Settings {
			if value, ok := strings.CutPrefix(item, setting.Name+"="); ok {
				before = value
			}
		}
		w.Conditions = append(w.Conditions, fmt.Sprintf("With %s, all the statements in %s %s.", setting.Name, f.Name, setting.effect()))
	case w.basis == Proved && w.OnlyStatementOfRole:
		target, before = "ROLE "+quote(w.Role)+" IN DATABASE "+quote(w.Database), w.Catalog.Settings[setting.Name]
		w.Conditions = append(w.Conditions, fmt.Sprintf("%s applies only to new connections, so the poller must reconnect. From then on, all of role %s's statements %s. "+
			"It was seen to send next to nothing else.", setting.Name, quote(w.Role), setting.effect()))
	default:
		when := "The poller must also run this"
		switch {
		case setting == CustomPlans && (w.Copy == nil || w.Copy.Custom):
			when = "If the poller's driver prepares statements, have it run this"
		case len(w.SQL) == 0:
			when = "The poller must run this"
		}
		w.Advice = append(w.Advice, when+" in the poll's own transaction, before the query: SET LOCAL "+setting.Name+" = "+setting.Value+";")
		return
	}
	undo := "RESET " + setting.Name
	if before != "" {
		undo = "SET " + setting.Name + " = " + sqltext.QuoteLiteral(before)
	}
	w.step("ALTER "+target+" SET "+setting.Name+" = "+setting.Value, "ALTER "+target+" "+undo)
}

func (w *scriptWriter) createIndex(i NewIndex) {
	switch {
	case w.isHypertable(i.Table):
		name := w.indexName(i.Table, i.Index)
		sql := fmt.Sprintf("CREATE INDEX %s ON %s %s WITH (timescaledb.transaction_per_chunk)", quote(name), i.Table.SQLName(), w.masker.mask(i.KeysSQL()))
		if !i.Where.IsTrue() {
			sql += " WHERE " + w.masker.mask(i.Where.SQL())
		}
		w.step(sql, "DROP INDEX "+i.Table.Sibling(name))
		w.Advice = append(w.Advice, "A TimescaleDB hypertable refuses CONCURRENTLY. This form blocks writes to one chunk at a time.")
	case i.Table.PartitionKey != "":
		w.Undo = slices.Insert(w.Undo, 0, "DROP INDEX "+w.createOnFamily(i.Table, i.Index, true)+";")
		w.Advice = append(w.Advice, "A partitioned table cannot be indexed concurrently as a whole. The parent's index "+
			"turns valid once every partition's is attached, and new partitions then get their own.")
	default:
		w.createOnFamily(i.Table, i.Index, false)
	}
}

// isHypertable goes by the schema in which TimescaleDB keeps its chunks.
func (a *analysis) isHypertable(table *stats.Relation) bool {
	return slices.ContainsFunc(a.Catalog.Children(table), func(child *stats.Relation) bool { return child.Name.Schema == "_timescaledb_internal" })
}

// createOnFamily indexes a table and all below it, and returns its index's qualified name, or "" if it can have none.
// An attached index is dropped with its parent's, so it needs no undo of its own.
func (w *scriptWriter) createOnFamily(table *stats.Relation, wanted query.Index, attached bool) string {
	if !table.HasStorage() && table.PartitionKey == "" {
		return ""
	}
	// ATTACH wants the same text, not merely the same meaning.
	for _, i := range w.indexesOf(table) {
		if table.HasStorage() && i.Valid && !i.Attached && !i.Unique && len(i.Included) == 0 && i.Definition() == wanted.Definition() {
			if attached && w.mayShow(i.SQL) {
				w.Undo = append(w.Undo, concurrently(i.SQL)+";")
			}
			return table.Sibling(i.Name)
		}
	}
	name := w.indexName(table, wanted)
	switch {
	case table.PartitionKey != "":
		w.step(fmt.Sprintf("CREATE INDEX %s ON ONLY %s %s", quote(name), table.SQLName(), w.masker.mask(wanted.Definition())), "")
	case attached:
		w.step(fmt.Sprintf("CREATE INDEX CONCURRENTLY %s ON %s %s", quote(name), table.SQLName(), w.masker.mask(wanted.Definition())), "")
	default:
		w.step(fmt.Sprintf("CREATE INDEX CONCURRENTLY %s ON %s %s", quote(name), table.SQLName(), w.masker.mask(wanted.Definition())), "DROP INDEX CONCURRENTLY "+table.Sibling(name))
	}
	for _, child := range w.Catalog.Children(table) {
		if childIndex := w.createOnFamily(child, wanted, attached); childIndex != "" && attached {
			w.step(fmt.Sprintf("ALTER INDEX %s ATTACH PARTITION %s", table.Sibling(name), childIndex), "")
		}
	}
	return table.Sibling(name)
}

func (w *scriptWriter) indexName(table *stats.Relation, i query.Index) string {
	if i.Where.IsTrue() {
		return w.freeName(table, "_poll", i.Definition())
	}
	return w.freeName(table, "_pending", i.Definition())
}

func (w *scriptWriter) freeName(table *stats.Relation, kind, definition string) string {
	for n := 1; ; n++ {
		suffix, stem := kind, table.Name.Name
		if n > 1 {
			suffix += fmt.Sprint(n)
		}
		for len(stem)+len(suffix) > maxNameBytes {
			_, size := utf8.DecodeLastRuneInString(stem)
			stem = stem[:len(stem)-size]
		}
		if name := stem + suffix; !w.taken[name] && !w.advisedOtherwise(table, name, definition) {
			w.taken[name] = true
			return name
		}
	}
}

// advisedOtherwise reports whether another fix gives the name to something else.
// The same index keeps its name, so that it cannot be built twice.
func (a *analysis) advisedOtherwise(table *stats.Relation, name, definition string) bool {
	return slices.ContainsFunc(a.OtherFixes, func(sql string) bool {
		index := strings.Contains(sql, " "+quote(name)+" ON ") && strings.Contains(sql, " "+table.SQLName()+" ")
		return (index || strings.HasPrefix(sql, "CREATE STATISTICS "+table.Sibling(name)+" ")) && !strings.HasSuffix(sql, " "+definition+";")
	})
}

// unusedAdvice points out an index that an earlier diagnosis advised, and that nothing scans.
func (a *analysis) unusedAdvice() (notes []string) {
	for _, i := range a.indexes {
		if advisedName.MatchString(i.Name) && a.idle(i) && a.Accesses[i.OID].Scans == 0 {
			notes = append(notes, fmt.Sprintf("%s looks like an index that was advised earlier, and this statement does not use it. "+
				"If the poller has not reconnected since it was built, have it reconnect. If no other statement needs the index, drop it.", quote(i.Name)))
		}
	}
	return notes
}
