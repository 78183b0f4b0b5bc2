// Package purge writes a psql script that removes a table's old, finished rows. It runs none of it, and infers nothing:
// which rows are finished, and since when, is given, declared or a library's. Only read.go does I/O.
package purge

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Options are the command's arguments. Table, AgeColumn and Archive are names as SQL writes them.
type Options struct {
	Table, Finished, AgeColumn, Archive string
	OlderThan                           time.Duration
	AllowCascade                        bool
	Declarations                        []queue.Declaration
}

// A Plan is a purge that has passed every check.
type Plan struct {
	options        Options
	database       string
	table, archive *stats.Relation
	library        *queue.Library
	finished       query.Condition
	ageColumns     []*stats.Column
	parts          []*part
	// heirs inherit from the table, and are left alone.
	heirs   []string
	effects []postgres.DeleteEffect
	// count says how much will go, in sentences.
	count string
}

// A part is the table, or a partition of it, that holds rows.
type part struct {
	table, parent *stats.Relation
	key           []string
	// detach is set if its whole range is in the past.
	detach bool
}

// parseName reads a name of one or two parts, as SQL does.
func parseName(text string) (sqltext.Name, error) {
	switch t := sqltext.Tokens(text); {
	case len(t) == 1 && t[0].IsName():
		return sqltext.Name{Name: t[0].Name()}, nil
	case len(t) == 3 && t[0].IsName() && t[1].Text == "." && t[2].IsName():
		return sqltext.Name{Schema: t[0].Name(), Name: t[2].Name()}, nil
	}
	return sqltext.Name{}, errors.New(`it is not a name: write it as in SQL, such as outbox or shop."Outbox"`)
}

// chooseRows settles which rows go. known may be nil.
func (p *Plan) chooseRows(known *queue.Queue, catalog *stats.Catalog) (err error) {
	if known == nil {
		known = &queue.Queue{}
	}
	p.library = known.Library
	names := known.FinishedAt
	if p.options.AgeColumn != "" {
		name, err := parseName(p.options.AgeColumn)
		if err != nil || name.Schema != "" || p.table.Column(name.Name) == nil {
			return fmt.Errorf("--age-column: %s has no column %s. %s", p.table.Name, p.options.AgeColumn, p.timeColumns())
		}
		names = []string{name.Name}
	}
	askAge := "--age-column=COLUMN, best the time at which a row was finished. " + p.timeColumns()
	switch {
	case p.options.Finished != "":
		if p.finished, err = query.ReadDeclaredCondition(p.options.Finished, p.table, catalog); err != nil {
			return fmt.Errorf("--finished: %w", err)
		}
	case known.Finished != nil:
		p.finished = *known.Finished
	case known.Deleted:
		return fmt.Errorf(`%sFinished rows do not stay in %s, so there are none to purge. If some do, give --finished="CONDITION" and %s`, p.retention(), p.table.Name, askAge)
	default:
		return fmt.Errorf(`%sWhich rows of %s are finished is not known, and is never inferred. Give --finished="CONDITION", such as --finished="status = 'done'", `+
			"or declare finished in --queues.file. The age is counted from %s", p.retention(), p.table.Name, askAge)
	}
	if p.finished.IsTrue() {
		return errors.New("the finished condition is true of every row")
	}
	if len(names) == 0 {
		return fmt.Errorf("%sThe age of a row of %s is not known, and is never inferred. Give %s", p.retention(), p.table.Name, askAge)
	}
	for _, name := range names {
		column := p.table.Column(name)
		if !isTime(column) {
			return fmt.Errorf("--age-column: %s is neither a timestamp nor a date. %s", sqltext.QuoteName(name), p.timeColumns())
		}
		if _, err := query.ReadDeclaredKey(sqltext.QuoteName(name), p.table, catalog); err != nil {
			return fmt.Errorf("--age-column: %w", err)
		}
		p.ageColumns = append(p.ageColumns, column)
	}
	return nil
}

func (p *Plan) retention() string {
	if p.library == nil || p.library.Retention == "" {
		return ""
	}
	return fmt.Sprintf("%s can remove finished rows by itself, so look at its own setting first: %s. ", p.library.Name, p.library.Retention)
}

func (p *Plan) timeColumns() string {
	var names []string
	for _, column := range p.table.Columns {
		if isTime(column) {
			names = append(names, column.Name)
		}
	}
	if len(names) == 0 {
		return "The table has no timestamp or date."
	}
	return "The table's times are: " + quoteNames(names) + "."
}

// margins make a time count as the latest instant that it can mean: no zone is more than 12 hours behind UTC, and a date lasts a day.
var margins = map[string]time.Duration{"timestamptz": 0, "timestamp": 12 * time.Hour, "date": 36 * time.Hour}

func isTime(column *stats.Column) bool {
	if column == nil {
		return false
	}
	_, ok := margins[column.BaseType]
	return ok
}

// cutoff is SQL for the time before which a column's value is old, whatever the session's time zone.
func (p *Plan) cutoff(column *stats.Column) string {
	now := "pg_catalog.now()"
	if column.BaseType != "timestamptz" {
		now = "(pg_catalog.now() AT TIME ZONE 'UTC')"
	}
	return fmt.Sprintf("%s - interval '%s'", now, hours(p.options.OlderThan+margins[column.BaseType]))
}

func hours(d time.Duration) string {
	if d%time.Hour == 0 {
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
	return fmt.Sprintf("%.3f seconds", d.Seconds())
}

// condition is true of the rows that go, and never NULL. As a CASE it leads the planner to no other index.
func (p *Plan) condition() string {
	age := quoteNames(columnNames(p.ageColumns))
	if len(p.ageColumns) > 1 {
		age = "greatest(" + age + ")"
	}
	return fmt.Sprintf("CASE WHEN (%s) AND %s < %s THEN true ELSE false END", p.finished.SQL(), age, p.cutoff(p.ageColumns[0]))
}

// chooseParts lists the tables that hold the rows, each with its key.
func (p *Plan) chooseParts(catalog *stats.Catalog, keys map[stats.OID][]string) error {
	byOID := map[stats.OID]*stats.Relation{}
	for _, table := range catalog.Family(p.table) {
		switch byOID[table.OID] = table; {
		case table != p.table && p.table.Kind != "p":
			p.heirs = append(p.heirs, table.SQLName())
		case table.Hypertable:
			return fmt.Errorf("%s is a hypertable: use TimescaleDB's retention policy", table.Name)
		case table.Kind == "p":
		case table.Kind != "r":
			return fmt.Errorf("the partition %s is a foreign table: purge the others by their own names", table.Name)
		case keys[table.OID] == nil:
			return fmt.Errorf("%s has no key to walk, so each batch would read the whole table. It needs a primary key, or a plain unique index on NOT NULL columns, of built-in types", table.Name)
		default:
			p.parts = append(p.parts, &part{table: table, parent: byOID[table.Parent], key: keys[table.OID]})
		}
	}
	return nil
}

// checkEffects refuses a purge that would reach rows which its condition does not.
func (p *Plan) checkEffects(family []stats.OID) error {
	for _, e := range p.effects {
		name, changes := sqltext.QuoteName(e.Name), e.Kind == postgres.Cascades || e.Kind == postgres.SetsColumns
		switch own := slices.Contains(family, e.OID); {
		case e.Kind == postgres.Rule:
			return fmt.Errorf("the rule %s rewrites a DELETE on %s, so what would go is not known", name, e.Table)
		case e.Kind == postgres.Cascades && own:
			return fmt.Errorf("the foreign key %s cascades to %s itself, so a waiting row could go with a finished one. --allow-cascade does not allow that", name, e.Table)
		case changes && !p.options.AllowCascade:
			return fmt.Errorf("%s Give --allow-cascade if that is meant", describe(e))
		case e.Kind == postgres.StatementTrigger && own && p.table.Kind == "p" && !slices.ContainsFunc(p.parts, func(t *part) bool { return t.table.OID == e.OID }):
			return fmt.Errorf("the script deletes from each partition, which would not fire the statement trigger %s on %s. If it need not fire, purge the partitions by their own names", name, e.Table)
		}
	}
	return nil
}

// checkArchive refuses an archive that would not keep every value as it is.
func (p *Plan) checkArchive() error {
	for _, column := range p.table.Columns {
		switch kept, name := p.archive.Column(column.Name), sqltext.QuoteName(column.Name); {
		case kept == nil:
			return fmt.Errorf("--archive: %s has no column %s %s", p.archive.Name, name, column.Declared)
		case kept.Declared != column.Declared:
			return fmt.Errorf("--archive: %s is %s in %s, but %s in %s", name, column.Declared, p.table.Name, kept.Declared, p.archive.Name)
		case isGenerated(kept) && kept.Stored+kept.Virtual != column.Stored+column.Virtual:
			return fmt.Errorf("--archive: %s is generated in %s, so its values would be lost", name, p.archive.Name)
		}
	}
	for _, kept := range p.archive.Columns {
		if p.table.Column(kept.Name) == nil && kept.NotNull && kept.Default == "" && !kept.Identity && !isGenerated(kept) {
			return fmt.Errorf("--archive: %s of %s is NOT NULL, and has no default", sqltext.QuoteName(kept.Name), p.archive.Name)
		}
	}
	return nil
}

func isGenerated(c *stats.Column) bool { return c.Stored != "" || c.Virtual != "" }

const upperBound = ` TO [(]'([^']+)'[)]$`

// isPast returns SQL that says whether a partition's range of time ended before the cutoff, or "" if it is not to be detached.
// Any other partition may be needed for new rows. A DETACH would also bypass an archive, a trigger, a foreign key or a publication.
func (p *Plan) isPast(t *part, oid string) string {
	if t.parent == nil || p.archive != nil || len(p.effects) > 0 {
		return ""
	}
	for _, column := range p.table.Columns {
		if isTime(column) && t.parent.PartitionKey == "RANGE ("+sqltext.QuoteName(column.Name)+")" {
			return fmt.Sprintf("(SELECT substring(pg_get_expr(relpartbound, oid), %s)::%s <= %s FROM pg_catalog.pg_class WHERE oid = %s) IS TRUE",
				sqltext.QuoteLiteral(upperBound), column.BaseType, p.cutoff(column), oid)
		}
	}
	return ""
}

func columnNames(columns []*stats.Column) (names []string) {
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

func quoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = sqltext.QuoteName(name)
	}
	return strings.Join(quoted, ", ")
}
