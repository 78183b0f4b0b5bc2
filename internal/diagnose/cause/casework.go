package cause

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// leastScans a call is what a scan of this statement's shows, allowing for counters that arrive late.
	leastScans = 0.3
	// leastShare of a statement's pages must be on a table for it to be blamed.
	leastShare = 0.2
)

var (
	count  = human.Count
	number = human.Number
	quote  = sqltext.QuoteName
)

// casework is a diagnosis in the making.
type casework struct {
	Facts
	Diagnosis
	// hot is the busiest of Table's partitions, or Table itself.
	hot *postgres.Relation
	// driver is the index through which hot is read, or nil for a sequential scan.
	driver  *index
	indexes []*index
	columns shape.Table

	// scan is nil if no source shows how the table is read.
	scan   *shape.Scan
	source Source
	wants  wants
}

// An index is a definition read into conditions and keys.
type index struct {
	*postgres.IndexDefinition
	keys      []string
	predicate shape.Condition
}

func examine(facts Facts) *casework {
	c := &casework{Facts: facts}
	most := leastShare * facts.Pages
	for _, root := range facts.Relations {
		if pages := c.familyPages(root); pages > most && c.parentOf(root) == nil {
			c.Table, most = root, pages
		}
	}
	if c.Table == nil {
		return nil
	}
	for _, table := range c.family(c.Table) {
		if c.hot == nil || c.tablePages(table) > c.tablePages(c.hot) {
			c.hot = table
		}
	}
	c.columns = columnsOf(c.Table)
	c.indexes = c.indexesOf(c.hot)
	c.findDriver()
	c.findScan()
	return c
}

func (c *casework) parentOf(table *postgres.Relation) *postgres.Relation {
	if at := slices.IndexFunc(c.Relations, func(r *postgres.Relation) bool { return r.OID == table.Parent }); at >= 0 {
		return c.Relations[at]
	}
	return nil
}

func (c *casework) family(root *postgres.Relation) []*postgres.Relation {
	return Family(root, c.Relations)
}

// Family returns a table and all below it among relations, parents before their children.
func Family(root *postgres.Relation, relations []*postgres.Relation) []*postgres.Relation {
	family := []*postgres.Relation{root}
	for i := 0; i < len(family); i++ {
		for _, r := range relations {
			if r.Parent == family[i].OID {
				family = append(family, r)
			}
		}
	}
	return family
}

func (c *casework) tablePages(table *postgres.Relation) float64 {
	pages := c.Accesses[table.OID].Pages
	for _, i := range table.Indexes {
		pages += c.Accesses[i.OID].Pages
	}
	return pages
}

func (c *casework) familyPages(root *postgres.Relation) (pages float64) {
	for _, table := range c.family(root) {
		pages += c.tablePages(table)
	}
	return pages
}

func columnsOf(table *postgres.Relation) shape.Table {
	types := map[string]shape.Type{"S": shape.Text, "B": shape.Boolean, "E": shape.Enum, "N": shape.Number, "D": shape.Time, "uuid": shape.UUID}
	columns := shape.Table{Name: table.Name, Columns: map[string]shape.Type{}, MostlyOne: map[string]bool{}}
	for _, column := range table.Columns {
		columns.Columns[column.Name], columns.MostlyOne[column.Name] = types[column.Category], column.MostlyOne
	}
	return columns
}

func (c *casework) indexesOf(table *postgres.Relation) []*index {
	indexes := make([]*index, len(table.Indexes))
	for n, definition := range table.Indexes {
		indexes[n] = &index{IndexDefinition: definition}
		for _, key := range definition.Keys {
			indexes[n].keys = append(indexes[n].keys, shape.Key(key, c.columns))
		}
		if definition.Predicate != "" {
			indexes[n].predicate = shape.Predicate(definition.Predicate, c.columns)
		}
	}
	return indexes
}

// findDriver picks the way of reading whose pages best match the statement's, as others may read the table too.
func (c *casework) findDriver() {
	heap := c.Accesses[c.hot.OID]
	pages := make([]float64, 1+len(c.indexes))
	if heap.Scans >= leastScans {
		pages[0] = heap.Pages
	}
	for n, i := range c.indexes {
		if access := c.Accesses[i.OID]; access.Scans >= leastScans {
			pages[1+n] = access.Pages + min(access.Tuples, heap.Pages)
		}
	}
	if closest := detect.Closest(min(c.Pages, c.tablePages(c.hot)), pages); closest > 0 {
		c.driver = c.indexes[closest-1]
	}
}

// findScan picks, where the table is read several times, the reading with the most conditions that is no look-up by key.
func (c *casework) findScan() {
	best := -1
	for n, source := range c.Sources {
		for _, scan := range shape.Scans(source.Source, c.columns) {
			wants, score := wantsOf(scan, c.columns), 1
			for _, test := range scan.Where.Tests() {
				score += len(test.Columns)
			}
			if slices.ContainsFunc(c.indexes, wants.pinpoints) {
				score = 0
			}
			if score > best {
				best, c.scan, c.source, c.wants, c.Inner = score, &scan, source, wants, ""
				if n > 0 {
					c.Inner = scan.Text
				}
			}
		}
	}
}

func (c *casework) describeAccess() string {
	// Others may read the table too; a call cannot have more than its own pages.
	readers := max(c.familyPages(c.Table)/c.Pages, 1)
	heap := c.Accesses[c.hot.OID].Div(readers)
	switch {
	case c.driver != nil:
		access := c.Accesses[c.driver.OID].Div(readers)
		return fmt.Sprintf("A call reads %s of %s, passing %s, and %s of the table.",
			count(access.Pages, "page"), quote(c.driver.Name), count(access.Tuples, "row"), count(heap.Pages, "page"))
	case c.sequential():
		return fmt.Sprintf("A call reads %s in %s of %s sequentially.", count(heap.Tuples, "row"), count(heap.Pages, "page"), quote(c.hot.Name.Name))
	}
	return fmt.Sprintf("A call reads %s of %s, but no scan of it is counted.", count(c.tablePages(c.hot), "page"), quote(c.hot.Name.Name))
}

func (c *casework) sequential() bool {
	return c.driver == nil && c.Accesses[c.hot.OID].Scans >= leastScans
}

// ownText reports whether the scan is in the statement itself, where a change can be tried.
func (c *casework) ownText() bool { return c.Inner == "" }
