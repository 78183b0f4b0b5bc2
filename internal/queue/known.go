package queue

import "github.com/pgflatline/pgflatline/internal/stats"

// A Library is a queue library whose table is known.
type Library struct {
	// Name is that of its package.
	Name string
}

// Known returns what a declaration or a library says of a table, or nil if none does.
func Known(*stats.Relation, *stats.Catalog, []Declaration) (*Queue, error) { return nil, nil }
