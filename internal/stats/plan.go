package stats

import "github.com/pgflatline/pgflatline/internal/sqltext"

// A Plan is the output of EXPLAIN.
type Plan struct {
	// Measured is set for EXPLAIN ANALYZE. Without it only the scans' expected rows are known.
	Measured             bool
	Pages, Rows, Seconds float64
	// Limited is the most rows that a LIMIT let through, and Aggregated the most that went into an aggregate.
	Limited, Aggregated float64
	Scans               []PlanScan
}

// A PlanScan is a node that reads a table.
type PlanScan struct {
	Table sqltext.Name
	Alias string
	// Indexes is empty for a sequential scan.
	Indexes []string
	// ExpectedRows is for one loop that runs to its end. Rows is what all its loops returned.
	ExpectedRows, Rows float64
}
