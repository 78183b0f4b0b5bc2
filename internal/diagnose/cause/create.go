package cause

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxNameBytes is where the server cuts a name.
const maxNameBytes = 63

// IndexNames matches every name that an advised index can have.
const IndexNames = `_(pending|poll)[0-9]*$`

// A build is one index across a table and its partitions.
type build struct {
	*casework
	keys       []shape.SortKey
	definition string
	fix        Fix
	taken      map[string]bool
}

func (c *casework) createIndex(keys []shape.SortKey) Fix {
	written := make([]string, len(keys))
	for i, key := range keys {
		written[i] = key.Expression + key.Direction
	}
	b := build{casework: c, keys: keys, definition: "(" + strings.Join(written, ", ") + ")", taken: map[string]bool{}}
	if !c.wants.state.IsTrue() {
		b.definition += " WHERE " + c.wants.state.SQL()
	}
	for _, name := range c.TakenNames {
		b.taken[name] = true
	}
	b.fix.Trial.Indexes = map[stats.OID]string{}
	b.on(c.Table)
	if c.Table.PartitionKey != "" {
		b.fix.Advice = append(b.fix.Advice, "A partitioned table cannot be indexed concurrently as a whole. The parent's index "+
			"turns valid once every partition's is attached, and new partitions then get their own.")
	}
	return b.fix
}

// on adds the statements for a table and all below it, and returns its index's qualified name, or "" if it can have none.
func (b *build) on(table *postgres.Relation) string {
	name := b.freeName(table.Name.Name)
	switch {
	case table.PartitionKey != "":
		b.fix.SQL = append(b.fix.SQL, fmt.Sprintf("CREATE INDEX %s ON ONLY %s %s;", quote(name), table.SQLName(), b.definition))
	case !table.HasStorage():
		return ""
	default:
		if at := slices.IndexFunc(b.indexesOf(table), b.canAdopt); at >= 0 {
			return table.Sibling(table.Indexes[at].Name)
		}
		b.fix.SQL = append(b.fix.SQL, fmt.Sprintf("CREATE INDEX CONCURRENTLY %s ON %s %s;", quote(name), table.SQLName(), b.definition))
		b.fix.Trial.Indexes[table.OID] = "USING btree " + b.definition
	}
	for _, child := range b.children(table) {
		if attached := b.on(child); attached != "" && table.PartitionKey != "" {
			b.fix.SQL = append(b.fix.SQL, fmt.Sprintf("ALTER INDEX %s ATTACH PARTITION %s;", table.Sibling(name), attached))
		}
	}
	return table.Sibling(name)
}

// canAdopt reports whether a partition already has this very index. ATTACH wants the same text, not merely the same meaning.
func (b *build) canAdopt(i *index) bool {
	same := func(have string, want shape.SortKey) bool { return have == want.Expression && want.Direction == "" }
	return i.Valid && i.BTree && !i.Attached && !i.Unique && slices.EqualFunc(i.keys, b.keys, same) &&
		shape.SameKey(i.Using, "USING btree "+b.definition)
}

func (b *build) freeName(table string) string {
	for n := 1; ; n++ {
		suffix := "_pending"
		if b.wants.state.IsTrue() {
			suffix = "_poll"
		}
		if n > 1 {
			suffix += fmt.Sprint(n)
		}
		stem := table
		for len(stem)+len(suffix) > maxNameBytes {
			_, size := utf8.DecodeLastRuneInString(stem)
			stem = stem[:len(stem)-size]
		}
		if name := stem + suffix; !b.taken[name] {
			b.taken[name] = true
			return name
		}
	}
}
