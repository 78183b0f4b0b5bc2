package stats

// AwaitsPartitions reports whether a partitioned table has none, as when the application makes them at run time.
func (c *Catalog) AwaitsPartitions(r *Relation) bool {
	return r.PartitionKey != "" && r.Bound == "" && len(c.Children(r)) == 0
}

// HoldsRows reports whether a table's copy has storage. The copy of one that awaits its partitions stands for the first of them.
func (c *Catalog) HoldsRows(r *Relation) bool { return r.HasStorage() || c.AwaitsPartitions(r) }
