package live

import (
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// windowTooShort is a reason that only the command gives: the exporter watches on.
const windowTooShort detect.BlindReason = "window_too_short"

// slowPolls has a condition for each statement that repeats, and made costly calls in the window, but too few to judge.
// A poll that was cured or stopped made none, whatever its lifetime figures say.
func (o Options) slowPolls(w Window) (conditions []detect.BlindCondition) {
	t, enough := o.Server.Thresholds, detect.LongestWindow
	if t.CallsPerMinute > 0 {
		enough = time.Duration(t.MinCalls / t.CallsPerMinute * float64(time.Minute)).Round(time.Second)
	}
	if o.Window >= enough || w.First.Statements == nil {
		return nil
	}
	before := map[stats.StatementKey]stats.Usage{}
	for _, s := range w.First.Statements.Exported {
		before[s.StatementKey] = s.Counters.Usage()
	}
	anyCalls := t
	anyCalls.MinCalls = 0
	for _, s := range w.statements() {
		total := s.Counters.Usage()
		u := total.Sub(before[s.StatementKey])
		if !s.TopLevel || s.Class != "" || s.Exemption != "" || u.Calls == 0 || u.Calls >= t.MinCalls || total.Calls < t.MinCalls || (o.Narrowed() && !o.asksAbout(s)) {
			continue
		}
		// The next call may have come just after the window.
		most := u.Scaled((u.Calls + 1) / u.Calls)
		most.Seconds = w.Seconds()
		if _, could := anyCalls.Judge(s.Text.Kind, most); !could || o.accepts(s, u.Pages()/w.Seconds(), w.Last.At) {
			continue
		}
		conditions = append(conditions, detect.BlindCondition{
			Reason: windowTooShort,
			Problem: fmt.Sprintf("Queryid %d in database %s has made %s in all, and %s in the window, at %s and %s each. The window was too short to tell whether it is a poll.",
				s.QueryID, sqltext.Printable(sqltext.QuoteName(s.DatabaseName)), human.Count(total.Calls, "call"), human.Number(u.Calls),
				human.Count(u.PerCall(u.Pages()), "page"), human.Count(u.PerCall(u.Rows), "row")),
			Advice: fmt.Sprintf("Run this again with --window=%s.", enough),
		})
	}
	return conditions[:min(len(conditions), maxMisses)]
}

func (o Options) asksAbout(s monitor.Statement) bool {
	return (o.QueryID != 0 && s.QueryID == o.QueryID) || (o.Fingerprint != 0 && slices.Contains([]sqltext.Fingerprint{s.Text.Fingerprint, s.Shape}, o.Fingerprint))
}

// accepts reports whether the accept file would accept a statement as a finding.
func (o Options) accepts(s monitor.Statement, pagesPerSecond float64, now time.Time) bool {
	if o.Server.Accepted == nil || o.Server.Accepted.Load() == nil {
		return false
	}
	subject := detect.Subject{Target: o.Server.Target, Database: s.DatabaseName, Fingerprint: s.Text.Fingerprint, PagesPerSecond: pagesPerSecond}
	if len(s.Relations) > 0 {
		subject.Table, subject.Schemas = s.Relations[0].Table, []string{s.Relations[0].Schema}
	}
	accepted, _ := detect.Accept(*o.Server.Accepted.Load(), subject, now)
	return accepted != nil
}
