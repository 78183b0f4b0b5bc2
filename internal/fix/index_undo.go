package fix

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// UndoOfCreation drops an index that someone made. parts has it, or those of each partition.
func UndoOfCreation(parts []stats.IndexState) (sql []string, note string) {
	if slices.ContainsFunc(parts, func(i stats.IndexState) bool { return i.Constraint }) {
		return nil, "It belongs to a constraint, so only ALTER TABLE … DROP CONSTRAINT removes it."
	}
	var steps []Step
	for _, i := range topmost(parts) {
		step := Step{Kind: DropIndex, Table: i.Name, Name: i.Name.Name}
		if i.Partitioned {
			step.Kind, note = DropParentIndex, "Dropping a partitioned table's index blocks reads and writes for a moment."
		}
		steps = append(steps, step)
	}
	for _, step := range WithLockTimeouts(steps) {
		sql = append(sql, step.SQL())
	}
	return sql, note
}

// UndoOfInvalid builds again an index that was left invalid.
func UndoOfInvalid(parts []stats.IndexState) (sql []string) {
	for _, i := range parts {
		sql = append(sql, Step{Kind: Reindex, Table: i.Name, Name: i.Name.Name}.SQL())
	}
	return sql
}

// UndoOfDrop makes an index again from its old definition. Its values were in the catalogs, so they show unless all are hidden.
func UndoOfDrop(parts []stats.IndexState, hideValues bool) (sql []string, note string) {
	m := masker{Values: Values{HideAll: true}}
	for _, i := range parts {
		// The server writes CREATE [UNIQUE] INDEX and then the name.
		create, rest, known := strings.Cut(i.Definition, " INDEX ")
		switch {
		case !known:
			return nil, "Its definition could not be read before it was dropped."
		case i.Partitioned:
			note = "It was a partitioned table's index. These make each partition's again, but a new partition will not get one."
			continue
		case i.Constraint:
			note = "It belonged to a constraint. Add that again with ALTER TABLE … ADD CONSTRAINT."
		}
		if hideValues {
			rest = m.mask(rest)
		}
		sql = append(sql, create+" INDEX CONCURRENTLY "+rest+";")
	}
	if len(m.hidden) > 0 {
		return nil, "Fill in the values, and run: " + strings.Join(sql, " ")
	}
	return sql, note
}

// topmost returns a partitioned table's index in place of its partitions'.
func topmost(parts []stats.IndexState) []stats.IndexState {
	if at := slices.IndexFunc(parts, func(i stats.IndexState) bool { return i.Partitioned }); at >= 0 {
		return parts[at : at+1]
	}
	return parts
}
