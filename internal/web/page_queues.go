package web

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
)

// openQueues is the most queues that all start open.
const openQueues = 3

// A queueRow is one line of the list of queues, which opens to its charts.
type queueRow struct {
	report.Queue
	ID, Address string
	// Tone is the verdict whose colour the row has.
	Tone detect.ServerVerdict
	// Linked is set if the request has the queue's address.
	Open, Linked bool
	Files        Files
	readAt       time.Time
}

// QueueRows lists every queue, worst first.
func (s serverSection) QueueRows() (rows []queueRow) {
	for _, q := range s.Queues {
		linked := s.Linked.Given() && s.Linked == tableAddress(q.Name)
		row := queueRow{
			Queue: q, ID: "queue-" + rowKey(q.Database, q.Table), Address: tableAddress(q.Name).On(s.Link), Tone: detect.Measuring,
			Open: linked || len(s.Queues) <= openQueues, Linked: linked, Files: s.Files, readAt: s.CollectedAt,
		}
		if q.NeedsAttention() {
			row.Tone = detect.HasFindings
		} else if q.Behind() {
			row.Tone = detect.CannotSee
		}
		rows = append(rows, row)
	}
	return rows
}

// QueuesBehind lists those that are stalled or late, accepted or not.
func (s serverSection) QueuesBehind() []queueRow {
	return slices.DeleteFunc(s.QueueRows(), func(row queueRow) bool { return !row.Behind() })
}

// UrgentQueues lists those that need attention.
func (s serverSection) UrgentQueues() []report.Queue {
	return slices.DeleteFunc(slices.Clone(s.Queues), func(q report.Queue) bool { return !q.NeedsAttention() })
}

// Charts draws what is known of the queue's last minutes.
func (r queueRow) Charts() []*chart {
	rate := func(title string, value func(monitor.QueuePoint) float64) *chart {
		var samples []sample
		for _, p := range r.History {
			samples = append(samples, sample{end: p.End, value: value(p)})
		}
		return draw(title, withIntervals(samples), r.readAt)
	}
	charts := []*chart{
		rate("Polls per second", func(p monitor.QueuePoint) float64 { return p.PollsPerSecond }),
		rate("Pages per second", func(p monitor.QueuePoint) float64 { return p.PagesPerSecond }),
	}
	if r.InsertsPerSecond != nil {
		charts = append(charts, rate("Rows in per second", func(p monitor.QueuePoint) float64 { return p.InsertsPerSecond }),
			rate("Taken per second", func(p monitor.QueuePoint) float64 { return p.TakenPerSecond }))
	}
	title, depths := "Rows due", []sample{}
	for _, d := range r.Depths {
		if depths = append(depths, sample{end: d.At, value: float64(d.Rows)}); d.Capped {
			title = "Rows due, at least"
		}
	}
	charts = append(charts, draw(title, withIntervals(depths), r.MeasuredAt))
	return slices.DeleteFunc(charts, func(c *chart) bool { return c == nil })
}

// withIntervals has each sample reach back to the one before, unless that is so long ago that readings were missed.
// A single sample has no length to draw.
func withIntervals(samples []sample) []sample {
	const leastGap, gapFactor = time.Minute, 4
	if len(samples) < 2 {
		return nil
	}
	spacings := make([]time.Duration, len(samples)-1)
	for i := range spacings {
		spacings[i] = samples[i+1].end.Sub(samples[i].end)
	}
	usual := slices.Sorted(slices.Values(spacings))[(len(spacings)-1)/2]
	for i, spacing := range slices.Insert(spacings, 0, usual) {
		if spacing > max(leastGap, gapFactor*usual) {
			spacing = usual
		}
		samples[i].seconds = spacing.Seconds()
	}
	return samples
}
