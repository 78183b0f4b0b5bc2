package sandbox

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/fix"
)

// margin is how much costlier a trial's index may look to the planner, and still be chosen.
const margin = 1.1

// isCloseCall reports whether the planner only just prefers a trial's index. ANALYZE takes a random sample,
// so the real table may then get the other plan.
func (s *search) isCloseCall(ctx context.Context, t *Trial) (bool, error) {
	name, situation := fix.CheapRandomReads.Name, t.FoundIn
	settings := maps.Clone(situation.Calls[0].queries[0].settings)
	maps.Copy(settings, settingsOf(t.Candidate))
	text, err := s.run(ctx, script{Settings: settings, Value: "SELECT pg_catalog.current_setting('" + name + "')", ReadOnly: true})
	if err != nil {
		return false, err
	}
	cost, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return false, err
	}
	costlier := &Trial{Candidate: t.Candidate}
	costlier.Settings = append(slices.Clone(t.Settings), fix.Setting{Name: name, Value: strconv.FormatFloat(cost*margin, 'f', 3, 64)})
	_, err = s.measureTrial(ctx, costlier, situation, true)
	return !costlier.helps(situation), err
}
