package depth

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A refusal says in a sentence why a queue is not measured.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error {
	return refusal(sqltext.Printable(fmt.Sprintf(format, args...)))
}

// A meaning says, in SQL that is yet to be checked, which rows to count.
type meaning struct {
	// waiting is empty if every row waits, and due if a row is due as soon as it is made.
	waiting, due string
	nullIsDue    bool
}

// A target is a meaning that may safely be run on a table as it is now.
type target struct {
	catalog *stats.Catalog
	table   *stats.Relation
	waiting query.Condition
	// due and made may be nil. made is the time at which a row was inserted.
	due, made *clock
	nullIsDue bool
	lanes     []query.Key
	// onlyWaiting is set if the table keeps no finished rows.
	onlyWaiting bool
	indexes     map[stats.OID][]query.TableIndex
}

// A clock is a key that holds a time. now is the present in the key's terms, and unit is 0 unless it is a number.
type clock struct {
	query.Key
	now  string
	unit time.Duration
}

// age is SQL for the seconds since a row's time.
func (c clock) age() string {
	if c.unit > 0 {
		return fmt.Sprintf("(%s - %s)::float8 * %g", c.now, c.SQL, c.unit.Seconds())
	}
	return fmt.Sprintf("(extract(epoch FROM %s) - extract(epoch FROM %s))::float8", c.now, c.SQL)
}

// newTarget reads every part as a declaration is read, which admits only columns, constants and built-in operators.
func newTarget(model *monitor.QueueModel, m meaning, catalog *stats.Catalog) (t *target, err error) {
	q := model.Interpretations[0]
	t = &target{catalog: catalog, table: catalog.Relations[0], nullIsDue: m.nullIsDue, onlyWaiting: q.Deleted || m.waiting == "", indexes: map[stats.OID][]query.TableIndex{}}
	for _, table := range catalog.Relations {
		t.indexes[table.OID] = query.IndexesOf(table, catalog)
	}
	// The parser's message could quote a value.
	unsafe := refuse("Its conditions have more than columns of built-in types, constants and built-in operators, and could run the application's code. " +
		"Declare waiting and due with --queues.file.")
	if m.waiting != "" {
		if t.waiting, err = query.ReadDeclaredCondition(m.waiting, t.table, catalog); err != nil {
			return nil, unsafe
		}
	}
	for _, lane := range q.Lanes {
		if lane, err = query.ReadDeclaredKey(lane.SQL, t.table, catalog); err != nil {
			return nil, unsafe
		}
		t.lanes = append(t.lanes, lane)
	}
	if m.due != "" {
		key, err := query.ReadDeclaredKey(m.due, t.table, catalog)
		if err != nil {
			return nil, unsafe
		}
		if t.due = clockOf(key, q.Library); t.due == nil {
			return nil, refuse("The time at which a row is due is no timestamp, and its unit is not known.")
		}
		t.nullIsDue = t.nullIsDue && (key.Column == nil || !key.Column.NotNull)
	}
	if made := madeAt(t.table); made != nil && (t.due == nil || t.nullIsDue) {
		t.made = clockOf(query.ColumnKey(made), q.Library)
	}
	if at := slices.IndexFunc(t.columns(), func(c *stats.Column) bool { return c.Virtual != "" }); at >= 0 {
		return nil, refuse("The column %s is virtual, so reading it would run the application's expression.", sqltext.QuoteName(t.columns()[at].Name))
	}
	return t, nil
}

func clockOf(key query.Key, library *queue.Library) *clock {
	column := key.Columns[0]
	switch kind := cmp.Or(key.Type, column.BaseType); {
	case kind == "timestamptz":
		return &clock{Key: key, now: "now()"}
	case kind == "timestamp" || kind == "date":
		// A default of now() gives the server's local time. A library that writes the time itself writes UTC.
		if strings.Contains(strings.ToLower(column.Default), "'utc'") || (library != nil && column.Default == "") {
			return &clock{Key: key, now: "(now() AT TIME ZONE 'UTC')"}
		}
		return &clock{Key: key, now: "localtimestamp"}
	case column.Category == stats.CategoryNumber && library != nil && library.DueUnit > 0:
		return &clock{key, fmt.Sprintf("(extract(epoch FROM now()) / %g)::int8", library.DueUnit.Seconds()), library.DueUnit}
	}
	return nil
}

var presentTime = regexp.MustCompile(`(?i)^\(?(timezone\('utc'::text, )?((now|(clock|statement|transaction)_timestamp)\(\)|(current_|local)timestamp(\(\d\))?)( AT TIME ZONE 'utc'::text)?\)?$`)

// madeAt returns the first column that defaults to the present time, or nil.
func madeAt(table *stats.Relation) *stats.Column {
	for _, c := range table.Columns {
		if strings.HasPrefix(c.BaseType, "timestamp") && presentTime.MatchString(c.Default) {
			return c
		}
	}
	return nil
}

// clock is the time that the age is counted from, or nil.
func (t *target) clock() *clock { return cmp.Or(t.due, t.made) }

// columns are those that every way of measuring reads.
func (t *target) columns() []*stats.Column {
	keys := slices.Clone(t.lanes)
	for _, c := range []*clock{t.due, t.made} {
		if c != nil {
			keys = append(keys, c.Key)
		}
	}
	return query.Index{Keys: keys, Where: t.waiting}.Columns()
}
