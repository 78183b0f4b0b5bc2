package spans

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
)

// Text writes the top queries for a terminal.
func (r Ranking) Text(top int) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s of span time in %s, over %s\n",
		human.Seconds(r.Total.Seconds), human.Count(r.Total.Calls, "call"), human.Seconds(r.Period.Seconds()))
	rest := r.Other
	for i, q := range r.Queries {
		if i >= top {
			rest.Add(q.Totals)
			continue
		}
		fmt.Fprintf(&out, "%3d. %s, %s: %s to %s\n", i+1, human.Seconds(q.Seconds), human.Percent(q.Share),
			cmp.Or(q.Service, "an unnamed service"), cmp.Or(q.Database, q.System))
		facts := fmt.Sprintf("%s, %s", human.Count(q.Calls, "call"), human.Count(q.Errors, "error"))
		if q.WithRows > 0 {
			facts += ", " + human.Percent(q.Empty/q.WithRows) + " empty"
		}
		times := fmt.Sprintf("mean %s, p50 %s, p95 %s, p99 %s", human.Seconds(q.Mean()), human.Seconds(q.P50), human.Seconds(q.P95), human.Seconds(q.P99))
		if q.TraceID != "" {
			facts += ", trace " + q.TraceID
		}
		for _, line := range []string{cmp.Or(q.Text, q.Label(), "All calls to "+q.System), facts, times} {
			fmt.Fprintln(&out, human.Wrap(line, "     ", 77))
		}
	}
	if rest.Calls > 0 {
		fmt.Fprintf(&out, "     Others: %s in %s\n", human.Seconds(rest.Seconds), human.Count(rest.Calls, "call"))
	}
	return out.String()
}

// MarshalJSON gives times in seconds.
func (r Ranking) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		PeriodSeconds   float64 `json:"period_seconds"`
		Queries         []Query `json:"queries"`
		OtherCalls      float64 `json:"other_calls"`
		OtherSeconds    float64 `json:"other_seconds"`
		MaxErrorSeconds float64 `json:"max_error_seconds"`
	}{r.Period.Seconds(), append([]Query{}, r.Queries...), r.Other.Calls, r.Other.Seconds, r.MaxError})
}

// MarshalJSON leaves out what is not known.
func (q Query) MarshalJSON() ([]byte, error) {
	var empty *float64
	if q.WithRows > 0 {
		empty = &q.Empty
	}
	return json.Marshal(struct {
		Service      string   `json:"service,omitempty"`
		Database     string   `json:"datname,omitempty"`
		System       string   `json:"system"`
		Fingerprint  string   `json:"fingerprint,omitempty"`
		Query        string   `json:"query,omitempty"`
		Calls        float64  `json:"calls"`
		Errors       float64  `json:"errors"`
		EmptyResults *float64 `json:"empty_results,omitempty"`
		TotalSeconds float64  `json:"total_seconds"`
		Share        float64  `json:"share"`
		MeanSeconds  float64  `json:"mean_seconds"`
		P50Seconds   float64  `json:"p50_seconds"`
		P95Seconds   float64  `json:"p95_seconds"`
		P99Seconds   float64  `json:"p99_seconds"`
		TraceID      string   `json:"trace_id,omitempty"`
	}{
		q.Service, q.Database, q.System, q.Label(), q.Text, q.Calls, q.Errors, empty,
		q.Seconds, q.Share, q.Mean(), q.P50, q.P95, q.P99, q.TraceID,
	})
}
