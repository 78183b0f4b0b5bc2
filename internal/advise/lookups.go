package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxListRows is where a table of keys or of subscribers gives way to a backlog.
const maxListRows = 2000

// Lookups says how a statement can read each of its tables with no condition left to a filter. It returns nil if there is a table that it cannot.
func Lookups(s *query.Statement, declarations []queue.Declaration) (lookups []detect.Lookup) {
	scans := s.Scans()
	if len(s.Gaps) > 0 || slices.ContainsFunc(scans, func(scan *query.Scan) bool {
		// An anti-join reads another table's rows in order to drop them.
		return scan.Incomplete || scan.Fenced || scan.Sifted || scan.Query.Skips() || scan.Query.Loop == query.Unbound || (scan.Anti && len(scans) > 1)
	}) {
		return nil
	}
	r := lookupReader{s.Catalog(), query.NewIndexes(s.Catalog()), declarations, len(scans) == 1, map[*query.Scan]bool{}}
	// A join's condition searches a table only once the other side has been read.
	for before := -1; before < len(r.reached); {
		before = len(r.reached)
		for _, scan := range scans {
			if r.reached[scan] {
				continue
			}
			if found := r.lookups(scan); found != nil || r.isList(scan) {
				lookups, r.reached[scan] = append(lookups, found...), true
			}
		}
	}
	if len(r.reached) < len(scans) {
		return nil
	}
	return lookups
}

type lookupReader struct {
	catalog      *stats.Catalog
	indexes      query.Indexes
	declarations []queue.Declaration
	// alone is set if the statement has one scan.
	alone   bool
	reached map[*query.Scan]bool
}

// isList reports whether a scan reads a small table whose rows are the keys for another's.
func (r lookupReader) isList(scan *query.Scan) bool {
	polls := scan.Locks || scan.Query.FiltersBySubquery() || (scan.Limited && scan.Where.Has(func(p *query.Predicate) bool { return p.Operand != query.Joined }))
	return !r.alone && !polls && len(r.catalog.Family(scan.Table)) == 1 && scan.Table.HasStorage() && scan.Table.LiveRows <= maxListRows
}

// lookups returns one for each of a scan's partitions, or nil.
func (r lookupReader) lookups(whole *query.Scan) (lookups []detect.Lookup) {
	scan := new(*whole)
	scan.Where = query.And(slices.DeleteFunc(whole.Where.WithoutOptional().Conjuncts(), func(part query.Condition) bool {
		p := part.Predicate
		return p != nil && (p.AlwaysTrue() || r.waitsForJoin(p))
	})...)
	lists, joined := 0, false
	for _, p := range scan.Where.Predicates() {
		if p.Many {
			lists++
		} else if p.Operand == query.Joined && !p.Subquery {
			joined = true
		}
	}
	if joined || scan.Query.Loop == query.PerRow {
		lists++
	}
	// Two lists make a search for each pair of their values.
	if lists > 1 {
		return nil
	}
	entityRows := queue.EntityRows(scan, r.catalog, r.declarations)
	for _, table := range r.catalog.Family(scan.Table) {
		if !table.HasStorage() {
			if !r.prunes(scan, table, entityRows > 0 && scan.Aggregated && lists == 0) {
				return nil
			}
			continue
		}
		l := detect.Lookup{Table: table.OID, Repeats: lists > 0, Pages: float64(table.Pages), Rows: float64(table.LiveRows)}
		for _, i := range r.indexes.Of(table) {
			byKey := i.Unique && !slices.ContainsFunc(i.Keys, func(key query.Key) bool { return !scan.Where.HasEqualityOn(key) })
			ordered := !scan.Limited || len(scan.Order) == 0 || i.NeedsNoSort(scan)
			// The first table of a join must not be a backlog, each row of which costs a search of the next.
			bounded := r.alone || lists > 0 && joined || entityRows > 0
			switch {
			case i.Valid && appliesAll(i.Index, scan) && (byKey || (ordered && bounded)):
				l.Indexes = append(l.Indexes, i.OID)
				if ranksMatches(scan) {
					l.MaxRows = l.Rows
				} else if scan.Aggregated {
					l.MaxRows = entityRows
				}
			case i.Narrows(scan) || i.NeedsNoSort(scan) || scan.Where.Bounds(i.Keys...):
				l.Rivals = append(l.Rivals, i.OID)
			}
		}
		if len(l.Indexes) == 0 || len(r.catalog.Children(table)) > 0 {
			return nil
		}
		lookups = append(lookups, l)
	}
	return lookups
}

// waitsForJoin reports whether a predicate compares with a table that has yet to be read.
func (r lookupReader) waitsForJoin(p *query.Predicate) bool {
	if p.Operand != query.Joined {
		return false
	}
	if p.Partner != nil {
		return !r.reached[p.Partner]
	}
	return !r.alone && len(r.reached) == 0
}

// prunes reports whether a scan names one partition, or if a range will do, some.
func (r lookupReader) prunes(scan *query.Scan, table *stats.Relation, byRange bool) bool {
	partitioning, err := query.ReadIndex(query.PartitionKeySQL(table), table, r.catalog)
	named := scan.Where.KeepOnly(func(p *query.Predicate) bool { return byRange || (p.Operator == query.Equal && !p.Many) })
	return err == nil && !slices.ContainsFunc(partitioning.Keys, func(key query.Key) bool { return !named.Bounds(key) })
}

// appliesAll is stricter than NeedsNoFilter, which passes over the conditions that no index could apply.
func appliesAll(i query.Index, scan *query.Scan) bool {
	keys := i.SearchKeys(scan)
	return len(keys) > 0 && i.Method != "brin" && scan.Where.Implies(i.Where) && !slices.ContainsFunc(scan.Where.Conjuncts(), func(part query.Condition) bool {
		return !i.Where.Implies(part) && part.Has(func(p *query.Predicate) bool { return !(query.Condition{Predicate: p}).Bounds(keys...) })
	})
}

// ranksMatches reports whether a scan is a text search in an order that no index can give.
func ranksMatches(scan *query.Scan) bool {
	return scan.Limited && !scan.OneRow && !scan.Locks && len(scan.Order) == 0 &&
		scan.Where.Has(func(p *query.Predicate) bool { return p.Symbol == "@@" || p.Symbol == "%" })
}
