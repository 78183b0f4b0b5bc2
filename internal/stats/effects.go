package stats

import "github.com/pgflatline/pgflatline/internal/sqltext"

// A Trigger is an enabled row of pg_trigger, other than a constraint's own.
type Trigger struct {
	// SQL is its CREATE statement.
	Name, SQL string
	Function  sqltext.Name
}

// A Rule is an enabled rule on a write.
type Rule struct {
	// SQL is its CREATE statement.
	Name, SQL string
}

// A ForeignKey is one by which Table refers to another table.
type ForeignKey struct {
	Name        string
	Table       sqltext.Name
	Partitioned bool
	// Columns are Table's, and Keys the other's.
	Columns, Keys []string
	// OnUpdate and OnDelete are pg_constraint's codes for the actions.
	OnUpdate, OnDelete string
}

// Target returns the written relation that a name stands for, and all below it. It is nil if that has not been read.
func (c *Catalog) Target(name sqltext.Name) []*Relation {
	if read := c.Relation(name); read != nil {
		name = read.Name
	}
	written := &Catalog{Relations: c.Targets}
	if target := written.Relation(name); target != nil {
		return written.Family(target)
	}
	return nil
}
