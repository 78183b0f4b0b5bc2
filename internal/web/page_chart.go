package web

import (
	"fmt"
	"time"

	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// clockSlack allows for the difference between the exporter's clock and the times in a history.
const clockSlack = time.Second

// A chart is drawn in a box of 100 by 100, with zero at the bottom.
type chart struct {
	Title         string
	Runs          []chartRun
	Peak, Now     float64
	CoversSeconds float64
	// Current is set unless the history ends before the last collection.
	Current bool
}

// A chartRun is a stretch that was measured without a break.
type chartRun struct {
	Line        string
	left, right float64
}

// Area closes the line along the bottom.
func (r chartRun) Area() string { return fmt.Sprintf("%.2f,100 %s%.2f,100", r.left, r.Line, r.right) }

// HasGap reports whether some of the time was not measured.
func (c chart) HasGap() bool { return len(c.Runs) > 1 || !c.Current }

// A sample is a value over the seconds before its end.
type sample struct {
	end            time.Time
	seconds, value float64
}

// chartOf draws a finding's history.
func chartOf(history []report.Moment, readAt time.Time) *chart {
	samples := make([]sample, len(history))
	for i, m := range history {
		samples[i] = sample{m.End, m.Seconds, m.PagesPerSecond}
	}
	return draw("Pages per second", samples, readAt)
}

// draw draws a history up to the collection at readAt. It returns nil for an empty one.
func draw(title string, history []sample, readAt time.Time) *chart {
	if len(history) == 0 {
		return nil
	}
	interval := func(i int) stats.Point {
		return stats.Point{End: history[i].end, Usage: stats.Usage{Seconds: history[i].seconds}}
	}
	last := history[len(history)-1]
	c := &chart{Title: title, Now: last.value, Current: readAt.Sub(last.end) < clockSlack}
	start, end := interval(0).Start(), last.end
	if !c.Current {
		end = readAt
	}
	c.CoversSeconds = end.Sub(start).Round(time.Second).Seconds()
	for _, m := range history {
		c.Peak = max(c.Peak, m.value)
	}
	x := func(t time.Time) float64 { return 100 * float64(t.Sub(start)) / float64(max(end.Sub(start), 1)) }
	for i, m := range history {
		if i == 0 || !interval(i).Follows(interval(i-1)) {
			left := x(interval(i).Start())
			c.Runs = append(c.Runs, chartRun{left: left, right: left})
		}
		run, y := &c.Runs[len(c.Runs)-1], 98-88*m.value/max(c.Peak, 1)
		run.Line += fmt.Sprintf("%.2f,%.2f %.2f,%.2f ", run.right, y, x(m.end), y)
		run.right = x(m.end)
	}
	return c
}
