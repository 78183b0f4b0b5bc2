package rehearse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/rowgen"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// trialRows is the history on which the readings are compared, before the two extremes are rehearsed in full.
const trialRows = 20_000

// A reading is one of the plan's, with what its history cost the poll under the costlier kind of plan.
type reading struct {
	rowgen.Reading
	number int
	pages  float64
}

// generator plans the rows of a reading.
type generator func(reading int) error

// compareReadings returns the plan's readings, the cheapest first. It returns one if their histories cost about the same.
func (r *rehearsal) compareReadings(ctx context.Context, generate generator) (readings []reading, err error) {
	const fewPages = 5
	all := r.generated.Plan.Readings
	if len(all) < 2 || !r.History {
		return []reading{{}}, nil
	}
	for n, each := range all {
		if n > 0 {
			if err := generate(n); err != nil {
				return nil, err
			}
		}
		own := reading{Reading: each, number: n}
		if history := r.generated.Plan.History; history != nil && history.Impossible != "" {
			continue
		} else if history != nil {
			if own.pages, err = r.tryHistory(ctx); err != nil {
				return nil, err
			}
		}
		readings = append(readings, own)
	}
	if len(readings) == 0 {
		return []reading{{}}, nil
	}
	likeliest := readings[0]
	slices.SortStableFunc(readings, func(a, b reading) int { return int(a.pages - b.pages) })
	if readings[len(readings)-1].pages <= 2*readings[0].pages+fewPages {
		return []reading{likeliest}, nil
	}
	return readings, nil
}

func (r *rehearsal) tryHistory(ctx context.Context) (most float64, err error) {
	if err := r.generated.Fill(ctx, min(r.Limits.MaxRows, trialRows)); err != nil {
		return 0, err
	}
	for _, prepared := range []bool{false, r.prepares() && !r.subject.Statement.Source.Normalized} {
		call, err := r.generated.Measure(ctx, prepared, true)
		if err != nil {
			return 0, err
		}
		most = max(most, call.Pages)
	}
	return most, nil
}

// question asks between readings of which the first passed and the last failed. Those between them were not rehearsed in full.
func (r *rehearsal) question(readings []reading) *Question {
	table := r.generated.Plan.Table
	q := &Question{Text: fmt.Sprintf("What becomes of a finished row of %s? The schema allows %d answers, and the verdict depends on which is true.", table.SQLName(), len(readings))}
	values := fix.ValuesOf(query.Source{}, r.subject.Catalog(), false)
	for n, each := range readings {
		entry, answer := answerOf(each.Reading, readings, values)
		entry.Table = table.SQLName()
		switch n {
		case 0:
			answer.Outcome = Passed
		case len(readings) - 1:
			answer.Outcome = Failed
		}
		lines, _ := yaml.Marshal([]any{entry}) // it has only strings
		answer.Declaration = string(lines)
		q.Answers = append(q.Answers, answer)
	}
	return q
}

// An entry is one of the queues file's.
type entry struct {
	Table    string   `yaml:"table"`
	Waiting  string   `yaml:"waiting,omitempty"`
	Finished string   `yaml:"finished,omitempty"`
	Lanes    []string `yaml:"lane,omitempty,flow"`
}

// answerOf returns the least that the queues file must say to rule the other readings out.
func answerOf(own rowgen.Reading, all []reading, values fix.Values) (e entry, answer Answer) {
	state, lone := values.Mask(withoutParams(own.State.SQL())), own.State.Predicate
	answer = Answer{Reading: "It stays, and no longer meets " + state + ".", Outcome: CannotTell}
	switch {
	case own.Deleted:
		e.Finished, answer.Reading = queue.Deleted, "It is deleted."
	case own.Cursor:
		answer.Reading = "It stays as it is, and the poll's position moves past it."
		for _, other := range all {
			if !other.Cursor && !other.Deleted {
				for _, column := range (query.Index{Where: other.State}).Columns() {
					e.Lanes = append(e.Lanes, sqltext.QuoteName(column.Name))
				}
			}
		}
	case lone != nil && lone.Column != nil && lone.Operator == query.IsNull:
		e.Finished = lone.Key + " IS NOT NULL"
	default:
		if e.Waiting = state; strings.Contains(state, fix.Placeholder) {
			answer.Reading += " Put the poll's value in the place of " + fix.Placeholder + "."
		}
	}
	return e, answer
}

func withoutParams(sql string) string {
	for _, token := range slices.Backward(sqltext.Tokens(sql)) {
		if len(token.Text) > 1 && token.Text[0] == '$' && strings.Trim(token.Text[1:], "0123456789") == "" {
			sql = sql[:token.Start] + sqltext.QuoteLiteral(fix.Placeholder) + sql[token.End():]
		}
	}
	return sql
}
