package report

import (
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/rehearse"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Rehearsals is the output of rehearse.
type Rehearsals struct {
	Rows     int     `json:"rows"`
	MaxPages float64 `json:"max_pages"`
	Polls    []Poll  `json:"polls"`
	// Error says why there is no poll.
	Error      string        `json:"error,omitempty"`
	PassedOver []PassedOver  `json:"passed_over"`
	Unseen     []string      `json:"unseen,omitempty"`
	Unused     []UnusedEntry `json:"unused_accept_entries,omitempty"`
}

// A Poll is one statement.
type Poll struct {
	File        string           `json:"file"`
	Outcome     rehearse.Outcome `json:"outcome"`
	Error       string           `json:"error,omitempty"`
	QueryID     int64            `json:"queryid,omitempty,string"`
	Fingerprint string           `json:"fingerprint,omitempty"`
	Query       string           `json:"query,omitempty"`
	Table       string           `json:"table,omitempty"`
	Seconds     float64          `json:"seconds"`
	Rehearsals  []Rehearsal      `json:"rehearsals"`
	Assumptions []string         `json:"assumptions,omitempty"`
	Question    *Question        `json:"question,omitempty"`
	Finding     *Finding         `json:"finding,omitempty"`
	Acceptance
}

// A Question is a rehearse.Question.
type Question struct {
	Text    string   `json:"text"`
	Answers []Answer `json:"answers"`
}

// An Answer is a rehearse.Answer.
type Answer struct {
	Reading     string           `json:"reading"`
	Outcome     rehearse.Outcome `json:"outcome"`
	Declaration string           `json:"declaration,omitempty"`
}

// A Rehearsal is a rehearse.Rehearsal.
type Rehearsal struct {
	Name            string           `json:"name"`
	Column          string           `json:"column,omitempty"`
	Outcome         rehearse.Outcome `json:"outcome"`
	Summary         string           `json:"summary"`
	Pages           *float64         `json:"pages,omitempty"`
	MaxPages        *float64         `json:"max_pages,omitempty"`
	PagesWithFix    *float64         `json:"pages_with_fix,omitempty"`
	Sizes           []stats.Size     `json:"sizes,omitempty"`
	OverLimitAtRows float64          `json:"over_limit_at_rows,omitempty"`
}

// Rehearsed describes the polls.
func Rehearsed(result *rehearse.Result, options rehearse.Options) *Rehearsals {
	all := &Rehearsals{
		Rows: options.Limits.MaxRows, MaxPages: options.MaxPages, Polls: []Poll{}, PassedOver: []PassedOver{}, Error: result.NoPoll, Unseen: printable(result.Unseen),
	}
	for _, p := range result.PassedOver {
		all.PassedOver = append(all.PassedOver, passedOver(p))
	}
	for _, entry := range result.Unused {
		all.Unused = append(all.Unused, unusedEntry(entry))
	}
	for _, p := range result.Polls {
		poll := Poll{
			File: sqltext.Printable(p.File), Outcome: p.Outcome(), Query: sqltext.Redact(p.SQL, advise.MaxQueryBytes), Table: sqltext.Printable(p.Table),
			Seconds: p.Seconds, Rehearsals: []Rehearsal{}, Assumptions: printable(p.Assumptions), Question: questionOf(p.Question),
			QueryID: p.QueryID, Acceptance: pollAcceptance(p),
		}
		if p.SQL != "" {
			poll.Fingerprint = sqltext.FingerprintOf(p.SQL).Label()
		}
		if p.Err != nil {
			poll.Error = oneLine(p.Err.Error())
		}
		for _, r := range p.Rehearsals {
			shown := Rehearsal(*r)
			shown.Column, shown.Summary = sqltext.Printable(r.Column), sqltext.Printable(r.Summary)
			poll.Rehearsals = append(poll.Rehearsals, shown)
		}
		if p.Advice != nil {
			poll.Finding = new(fileFinding(p.SQL, p.Database, p.Role, *p.Advice))
		}
		all.Polls = append(all.Polls, poll)
	}
	return all
}

func questionOf(q *rehearse.Question) *Question {
	if q == nil {
		return nil
	}
	shown := &Question{Text: sqltext.Printable(q.Text), Answers: []Answer{}}
	for _, a := range q.Answers {
		var lines strings.Builder
		for line := range strings.Lines(a.Declaration) {
			lines.WriteString(sqltext.Printable(strings.TrimSuffix(line, "\n")) + "\n")
		}
		shown.Answers = append(shown.Answers, Answer{sqltext.Printable(a.Reading), a.Outcome, lines.String()})
	}
	return shown
}

// Count returns how many polls have an outcome.
func (r *Rehearsals) Count(outcome rehearse.Outcome) (n int) {
	for _, p := range r.Polls {
		if p.Outcome == outcome {
			n++
		}
	}
	return n
}

func (r Rehearsal) title() string { return rehearse.Rehearsal(r).Title() }
