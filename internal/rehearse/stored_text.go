package rehearse

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const lostConstants = "The stored text does not show which of its parameters are constants, and a generic plan knows those"

// guessedIndex returns an error if a stored text's lost constants may be what lets the poll use one of the table's indexes,
// and the values that were taken for them do not. Then a failure may be the guess's.
func (r *rehearsal) guessedIndex() error {
	statement := r.subject.Statement
	if !statement.Source.Normalized {
		return nil
	}
	constants := map[*query.Param]string{}
	for _, call := range r.generated.Calls {
		for n, p := range call.Params {
			if !call.Inner && p.Key != nil && !call.Values[n].Null {
				constants[p] = call.Values[n].Text
			}
		}
	}
	guessed, err := statement.WithConstants(constants)
	if err != nil || len(guessed.Scans()) != len(statement.Scans()) {
		guessed = statement
	}
	for n, scan := range statement.Scans() {
		for _, i := range query.IndexesOf(statement.Catalog().Largest(scan.Table), statement.Catalog()) {
			if i.Valid && (mayMeet(scan, guessed.Scans()[n], i.Where) || mayMatchKey(scan, i.Keys[0])) {
				return fmt.Errorf("the poll is over the limit, but its stored text has lost the constants that may let it use the index %s: "+
					"give the statement in a file to judge it", sqltext.QuoteName(i.Name))
			}
		}
	}
	return nil
}

// mayMeet reports whether other constants than the guessed ones could make a scan imply an index's predicate.
func mayMeet(scan, guessed *query.Scan, predicate query.Condition) bool {
	unmet := slices.DeleteFunc(predicate.Conjuncts(), guessed.Where.Implies)
	return len(unmet) > 0 && !slices.ContainsFunc(unmet, func(c query.Condition) bool {
		return !c.Has(func(wanted *query.Predicate) bool { return hasParamOn(scan, wanted.Columns) })
	})
}

// mayMatchKey reports whether an index's expression has a constant where the scan may have lost the same one.
func mayMatchKey(scan *query.Scan, key query.Key) bool {
	return key.Column == nil && len(sqltext.Literals(key.SQL)) > 0 && hasParamOn(scan, key.Columns)
}

func hasParamOn(scan *query.Scan, columns []*stats.Column) bool {
	return scan.Where.Has(func(own *query.Predicate) bool { return own.HasParams && slices.Equal(own.Columns, columns) })
}
