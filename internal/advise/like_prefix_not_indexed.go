package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

func prefixLike(a *analysis) *result {
	for _, part := range a.scan.Where.Conjuncts() {
		t := part.Predicate
		if t == nil || t.Operator != query.Prefix || t.Column == nil || t.Column.Bytewise {
			continue
		}
		onColumn := func(key query.Key) bool { return key.SQL == t.Key }
		if a.firstIndex(func(i *index) bool { return i.Valid && slices.ContainsFunc(i.searchKeys(a.scan), onColumn) }) != nil {
			continue
		}
		if i := a.firstIndex(func(i *index) bool { return i.Valid && onColumn(i.Keys[0]) }); i != nil {
			return &result{indexCures: true, evidence: fmt.Sprintf("%s sorts %s by a collation other than C, so LIKE cannot search it for a prefix. %s",
				quote(i.Name), redact(t.Key), a.describeAccess())}
		}
	}
	return nil
}
