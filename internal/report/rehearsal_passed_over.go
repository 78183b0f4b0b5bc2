package report

import (
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/rehearse"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// PassedOver is a rehearse.PassedOver.
type PassedOver struct {
	Name   string          `json:"name"`
	Reason rehearse.Reason `json:"reason"`
	Detail string          `json:"detail,omitempty"`
	Query  string          `json:"query,omitempty"`
}

func passedOver(p rehearse.PassedOver) PassedOver {
	return PassedOver{sqltext.Printable(p.Name), p.Reason, oneLine(p.Detail), sqltext.Redact(p.SQL, advise.MaxQueryBytes)}
}

func oneLine(text string) string { return sqltext.Printable(strings.Join(strings.Fields(text), " ")) }

// reasonTitles has first what a reader is most likely to act on.
var reasonTitles = []struct {
	reason rehearse.Reason
	title  string
}{
	{rehearse.Unreadable, "Could not be read"},
	{rehearse.MissingTable, "A table does not exist"},
	{rehearse.NoTaker, "May be a look-up, since no statement takes the rows"},
	{rehearse.Dynamic, "Runs dynamic SQL, which has its own entry"},
	{rehearse.Nested, "Runs inside a function whose caller was read"},
	{rehearse.Housekeeping, "A library's housekeeping"},
	{rehearse.NotPoll, "Does not have the structure of a poll"},
}

// passedOverText is one paragraph, or empty.
func (r *Rehearsals) passedOverText() string {
	var sentences []string
	for _, group := range reasonTitles {
		var names []string
		for _, p := range r.PassedOver {
			if p.Reason == group.reason && p.Detail != "" {
				names = append(names, p.Name+" ("+p.Detail+")")
			} else if p.Reason == group.reason {
				names = append(names, p.Name)
			}
		}
		if len(names) > 0 {
			sentences = append(sentences, fmt.Sprintf("%s: %s.", group.title, human.SomeOf(names)))
		}
	}
	return strings.Join(sentences, " ")
}
