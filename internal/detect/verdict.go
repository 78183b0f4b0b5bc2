package detect

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// LongestWindow is as far back as a verdict looks, and how long it outlasts a lapse in the rule.
const LongestWindow = 5 * time.Minute

// classOrder decides between the classes that a poll has recently been in.
var classOrder = [...]Class{Empty, Sparse, OneRow}

// A Verdict is the rule made steady. It remembers nothing for longer than
// LongestWindow, so two exporters that started at different times come to agree.
type Verdict struct {
	// Class is empty unless the work is a finding.
	Class Class
	// Window is the work that the verdict describes.
	Window    stats.Usage
	LastFound time.Time
	// Before is the finding's work at its full cost. Ending, and WindowStart for Window, are set once it has cleared.
	Before      stats.Usage
	Ending      Ending
	WindowStart time.Time

	// lastMet is when the rule itself was last met, at pagesPerCall.
	lastMet      time.Time
	pagesPerCall float64
	// unconfirmed is the last short window, if it met the rule.
	unconfirmed stats.Usage
	classSeen   [len(classOrder)]time.Time
}

// NextVerdict judges a history that has been read at now, over minSeconds or more.
// A finding starts when it meets the rule. It ends when its calls get cheap or stop, or have not met the rule for LongestWindow.
func (t Thresholds) NextVerdict(v Verdict, now time.Time, kind sqltext.Kind, history *stats.History, minSeconds float64) Verdict {
	maxSeconds := max(minSeconds, LongestWindow.Seconds())
	short, long := t.Window(history, minSeconds, maxSeconds), history.Last(maxSeconds)
	lastCalls := history.Trailing(func(sum stats.Usage) bool { return sum.Calls >= max(t.MinCalls, 1) })
	points, previous := history.Points(), v
	stillCosts := func(earlier float64) bool {
		return pagesPerCall(lastCalls) >= earlier/2 && stillCalled(points, minSeconds)
	}
	// The calls from before a cure must not bring the finding back.
	justFixed := v.Ending == Fixed && now.Sub(v.LastFound) < LongestWindow

	v.Class, v.Ending, v.Window, v.unconfirmed = "", "", short, stats.Usage{}
	switch {
	case t.meets(kind, short):
		v.lastMet, v.pagesPerCall, v.unconfirmed = now, pagesPerCall(short), short
	case t.meets(kind, long) && !justFixed && stillCosts(pagesPerCall(long)):
		v.lastMet, v.pagesPerCall, v.Window = now, pagesPerCall(long), long
	case now.Sub(v.lastMet) < LongestWindow && stillCosts(v.pagesPerCall) && long.Calls > 0 && Judged(kind):
		v.Window = long
	default:
		v.lastMet, v.classSeen = time.Time{}, [len(classOrder)]time.Time{}
		if !v.LastFound.IsZero() {
			t.end(&v, points, lastCalls, minSeconds)
		}
		return v
	}
	v.noteCost(previous, history.Last(0))

	v.Class, v.LastFound = classOf(long), now
	if long.Seconds >= minSeconds {
		v.classSeen[slices.Index(classOrder[:], v.Class)] = now
	}
	if at := slices.IndexFunc(v.classSeen[:], func(seen time.Time) bool { return now.Sub(seen) < LongestWindow }); at >= 0 {
		v.Class = classOrder[at]
	}
	return v
}

func (t Thresholds) meets(kind sqltext.Kind, u stats.Usage) bool {
	_, found := t.Judge(kind, u)
	return found
}

// stopped reports whether intervals, oldest first, end in a pause of minSeconds that is over twice as long as any before it.
func stopped[T any](intervals []T, minSeconds float64, describe func(T) (seconds float64, active bool)) bool {
	var pause, longest float64
	for _, interval := range intervals {
		if seconds, active := describe(interval); active {
			pause, longest = 0, max(longest, pause)
		} else {
			pause += seconds
		}
	}
	return pause >= minSeconds*0.98 && pause > 2*longest
}
