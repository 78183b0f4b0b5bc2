// Package shape reads how a statement filters and orders one table. It is no SQL
// parser: what it does not understand it treats as a condition that no index serves.
package shape

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// maxTokens and maxScans bound the work on a huge statement.
	maxTokens = 20_000
	maxScans  = 16
)

// Type is as much of a column's type as matters here.
type Type int

// The types.
const (
	OtherType Type = iota
	Text
	Boolean
	Enum
	Number
	Time
	UUID
)

// A Table is the table whose reading is asked about.
type Table struct {
	Name    sqltext.Name
	Columns map[string]Type
	// MostlyOne has the columns that are known to hold one value in nearly every row.
	MostlyOne map[string]bool
}

// A Source is a statement, or the body of a function.
type Source struct {
	SQL string
	// Parameters has each parameter ("$1") or variable that a plan may be made without.
	// Its value is a constant in SQL, or "" if that is not known.
	Parameters map[string]string
	// Normalized says that a $n may be a constant that pg_stat_statements took out.
	Normalized bool
}

// A Scan is one SELECT's, UPDATE's or DELETE's reading of the table.
type Scan struct {
	Where Condition
	// Order is the leading keys of ORDER BY that are the table's, or the column of a lone min() or max().
	Order []SortKey
	// Sums is set if it groups or adds rows up, and so may need every one that it reads.
	Sums              bool
	Locks, SkipLocked bool
	// Text is the query block, from its first keyword.
	Text string
}

// A SortKey is an expression and its direction, as CREATE INDEX wants them.
type SortKey struct{ Expression, Direction string }

var (
	blockEnds  = []string{";", "union", "intersect", "except", "loop", "then"}
	clauseEnds = []string{"where", "group", "having", "window", "order", "limit", "offset", "fetch", "for", "returning", "into"}
	joinWords  = []string{"join", "inner", "left", "right", "full", "cross", "natural"}
)

// Scans finds where source reads the table.
func Scans(source Source, table Table) []Scan {
	tokens := run(sqltext.Tokens(source.SQL))
	tokens = tokens[:min(len(tokens), maxTokens)]
	var scans []Scan
	for i := 0; i < len(tokens) && len(scans) < maxScans; i++ {
		if first, named := namesTable(tokens, i, table.Name); named {
			if start, inFrom := blockStart(tokens, first); inFrom {
				scans = append(scans, readScan(source, table, tokens[start:].until(blockEnds...), first-start, i-start))
			}
		}
	}
	return scans
}

// namesTable reports whether the token at i ends the table's name, and where that name starts.
func namesTable(tokens run, i int, name sqltext.Name) (first int, named bool) {
	if !tokens[i].IsName() || tokens[i].Name() != name.Name || isAny(tokens.at(i+1), ".", "(") {
		return 0, false
	}
	if first = i; tokens.at(i - 1).Is(".") {
		if first = i - 2; tokens.at(first).Name() != name.Schema {
			return 0, false
		}
	}
	return first, isAny(tokens.at(first-1), "from", "join", "update", "using", "only", ",")
}

// blockStart walks back to the verb of the block, and reports whether position i is in its list of tables.
func blockStart(tokens run, i int) (start int, inFrom bool) {
	for depth := 0; i > 0; {
		switch i--; {
		case tokens[i].Is(")"):
			depth++
		case tokens[i].Is("("):
			depth = max(depth-1, 0) // out of a parenthesised join, such as a view's
		case depth > 0:
		case isAny(tokens[i], "select", "delete", "perform"):
			return i, inFrom
		case tokens[i].Is("update"):
			return i, !isAny(tokens.at(i-1), "for", "do", "key")
		case tokens[i].Is("from"):
			inFrom = true
		case !inFrom && isAny(tokens[i], "where", "by", "set", "returning", ";"):
			return 0, false
		}
	}
	return 0, false
}

func readScan(source Source, table Table, block run, nameStart, nameEnd int) Scan {
	r := reader{source: source, table: table, alias: table.Name.Name}
	rest := block[min(nameEnd+1, len(block)):]
	if rest.at(0).Is("as") {
		rest = rest[1:]
	}
	if next := rest.at(0); next.IsName() && !isAny(next, clauseEnds...) && !isAny(next, joinWords...) && !isAny(next, "on", "using", "set", "tablesample") {
		r.alias = next.Name()
	}
	start, end := block.span()
	scan := Scan{Text: source.SQL[start:end], SkipLocked: block.find("locked") >= 0}
	if at := block.find("for"); at >= 0 {
		scan.Locks = isAny(block.at(at+1), "update", "share", "no", "key")
	}
	selected := block.until("from")
	scan.Sums = block.find("group") >= 0 || selected.has("sum", "avg", "array_agg", "string_agg", "json_agg", "jsonb_agg")

	// On the optional side of an outer join, only its own ON says which rows are wanted.
	optional := block.at(nameStart-1).Is("join") && isAny(block.at(nameStart-2), "left", "outer", "full")
	var conditions []Condition
	for tail, own := rest.until(clauseEnds...), true; tail.find("on") >= 0; own = false {
		at := tail.find("on")
		joined := tail[:at].find("join") >= 0
		on := tail[at+1:].until(slices.Concat(joinWords, []string{","})...)
		if (own && !joined) || (!optional && tail[:at].find("left", "right", "full") < 0) {
			conditions = append(conditions, r.condition(on, 0))
		}
		tail = tail[at+1+len(on):]
	}
	if at := block.find("where"); at >= 0 && !optional {
		conditions = append(conditions, r.condition(block[at+1:].until(clauseEnds...), 0))
	}
	scan.Where = allOf(conditions)
	scan.Order = r.order(block, selected)
	return scan
}

func (r reader) order(block, selected run) []SortKey {
	at := block.find("order")
	if at < 0 || !block.at(at+1).Is("by") {
		if call := selected[min(1, len(selected)):]; isAny(call.at(0), "min", "max") && call.at(1).Is("(") && len(call.split(",")) == 1 {
			if o := r.operand(call[2:].until()); o.indexable() {
				return []SortKey{{Expression: o.key()}}
			}
		}
		return nil
	}
	var keys []SortKey
	for _, item := range block[at+2:].until(clauseEnds...).split(",") {
		expression := item.until("asc", "desc", "nulls")
		direction := ""
		for _, word := range []string{"DESC", "NULLS", "FIRST", "LAST"} {
			if item[len(expression):].has(strings.ToLower(word)) {
				direction += " " + word
			}
		}
		if list := selected[min(1, len(selected)):].split(","); len(expression) == 1 {
			if n, err := strconv.Atoi(expression[0].Text); err == nil && n >= 1 && n <= len(list) {
				expression = list[n-1].until("as")
			}
		}
		o := r.operand(expression)
		if !o.indexable() {
			break
		}
		keys = append(keys, SortKey{o.key(), direction})
	}
	return keys
}

// Predicate reads an index's WHERE clause, as pg_get_expr prints it.
func Predicate(sql string, table Table) Condition {
	return reader{source: Source{SQL: sql}, table: table}.condition(sqltext.Tokens(sql), 0)
}

// Key writes an index's key, as pg_get_indexdef prints it, the way that a Test's Subject is written.
func Key(sql string, table Table) string {
	return reader{source: Source{SQL: sql}, table: table}.operand(sqltext.Tokens(sql)).key()
}
