package stats

import (
	"slices"
	"time"
)

// maxPoints bounds a history however often it is added to.
const maxPoints = 240

// A Point is the work of one interval.
type Point struct {
	End time.Time
	Usage
}

// Start is when the interval began.
func (p Point) Start() time.Time { return p.End.Add(-time.Duration(p.Seconds * float64(time.Second))) }

// Follows reports whether p begins where earlier ends. The time between them is otherwise unmeasured, as over a restart.
func (p Point) Follows(earlier Point) bool { return p.Start().Sub(earlier.End) < time.Second }

// A History is the recent past of one counter. Its methods accept a nil receiver.
type History struct {
	span   time.Duration
	points []Point
}

// NewHistory returns a history that forgets what is older than span.
func NewHistory(span time.Duration) *History { return &History{span: span} }

// Add appends an interval. Short ones are merged, so that the points cover the span, but never across a gap.
func (h *History) Add(end time.Time, u Usage) {
	if h == nil || u.Seconds <= 0 {
		return
	}
	point := Point{End: end, Usage: u}
	if last := len(h.points) - 1; last >= 0 && h.points[last].Seconds < h.span.Seconds()/maxPoints && point.Follows(h.points[last]) {
		h.points[last] = Point{End: end, Usage: h.points[last].Extend(u)}
	} else {
		h.points = append(h.points, point)
	}
	old := 0
	for end.Sub(h.points[old].End) > h.span || len(h.points)-old > maxPoints+1 {
		old++
	}
	h.points = slices.Delete(h.points, 0, old)
}

// Trailing adds up points from the newest back, until enough is satisfied or there are no more.
func (h *History) Trailing(enough func(Usage) bool) Usage {
	var sum Usage
	if h == nil {
		return sum
	}
	for _, point := range slices.Backward(h.points) {
		if sum = sum.Extend(point.Usage); enough(sum) {
			break
		}
	}
	return sum
}

// Last is the work of about the last so many seconds. It allows some slack, as
// counters read a moment apart should be summed over the same readings.
func (h *History) Last(seconds float64) Usage {
	return h.Trailing(func(sum Usage) bool { return sum.Seconds >= seconds*0.98 })
}

// Since is the work of the points that began at start or later.
func (h *History) Since(start time.Time) (sum Usage) {
	for _, point := range h.Points() {
		if point.Start().After(start.Add(-10 * time.Millisecond)) {
			sum = sum.Extend(point.Usage)
		}
	}
	return sum
}

// Points returns a copy of the history, oldest first.
func (h *History) Points() []Point {
	if h == nil {
		return nil
	}
	return slices.Clone(h.points)
}

// StartHistory gives the entry a history, starting with its latest work, if it has none.
func (e *Entry[V]) StartHistory(readAt time.Time, span time.Duration) {
	if e.History == nil {
		e.History = NewHistory(span)
		e.History.Add(readAt, e.Latest)
	}
}
