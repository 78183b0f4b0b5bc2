package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/queue"
)

// Document lays the list out.
func (l *QueueList) Document() *document.Document {
	d := &document.Document{}
	window, listed := human.Seconds(l.WindowSeconds), human.Count(float64(len(l.Queues)), "queue")
	switch accepted := len(QueuesBehind(l.Queues)); {
	case l.NeedsAttention():
		d.Heading(document.Bad, "%s in %s", strings.Join(CountQueuesBehind(l.Queues), " and "), window)
	case l.MayMiss():
		d.Heading(document.Caution, "Cannot tell: a queue or its stall could be missed")
	case len(l.Queues) == 0:
		d.Heading(document.Good, "No queue was seen in %s", window)
		d.Paragraph("A queue is known by its polls. For one that is polled seldom, give a longer --window, or declare it in --queues.file.")
	case accepted > 0:
		d.Heading(document.Good, "%s in %s, and none is stalled or late but %d accepted", listed, window, accepted)
	default:
		d.Heading(document.Good, "%s in %s, and none was seen to be stalled or late", listed, window)
	}
	for _, s := range l.Servers {
		DescribeBlindness(d, s.Blind)
		if len(s.Unread) > 0 {
			d.Status(document.Bad, "FAIL", "Tables could not be read in: %s. pgflatline check says why.", strings.Join(s.Unread, ", "))
		}
	}
	for _, q := range l.Queues {
		q.Describe(d)
	}
	return d
}

// CountQueuesBehind counts those that need attention, as in "1 queue stalled", with one phrase for each state.
func CountQueuesBehind(queues []Queue) (phrases []string) {
	for _, state := range detect.QueueStates {
		if n := len(slices.DeleteFunc(slices.Clone(queues), func(q Queue) bool { return q.State != state || !q.NeedsAttention() })); n > 0 {
			phrases = append(phrases, human.Count(float64(n), "queue")+" "+string(state))
		}
	}
	return phrases
}

// Describe adds the queue to a report.
func (q Queue) Describe(d *document.Document) {
	tone := document.Plain
	if q.NeedsAttention() {
		tone = document.Bad
	} else if q.Behind() {
		tone = document.Caution
	}
	d.Heading(tone, "Queue %s in database %s is %s", q.Table, q.Database, q.State)
	for _, sentence := range q.Trouble() {
		d.Paragraph("%s", sentence)
	}
	for _, fact := range q.Facts() {
		d.Item("%s", fact)
	}
	q.describe(d)
}

var stallReasons = map[detect.StallReason]string{
	detect.PollsStopped:      "Rows keep arriving, and the polls have stopped",
	detect.PollsFail:         "Rows keep arriving, and the polls fail",
	detect.ReaderGetsNothing: "Rows keep arriving, and the reader's polls return none of them",
}

// Problem says in a few words why the queue is stalled or late. It is empty for any other.
func (q Queue) Problem() string {
	switch {
	case q.Stall != nil:
		return stallReasons[q.Stall.Reason]
	case q.State == detect.Late && q.OldestAgeSeconds != nil:
		return fmt.Sprintf("The oldest due row%s has waited %s, and max_age is %s", q.inLane(), human.Seconds(*q.OldestAgeSeconds), human.Seconds(q.MaxAgeSeconds))
	}
	return ""
}

// Trouble gives the problem, since when it has lasted, and whom to look for.
func (q Queue) Trouble() (paragraphs []string) {
	if problem := q.Problem(); problem != "" {
		paragraphs = []string{problem + "."}
	}
	s := q.Stall
	if s == nil || paragraphs == nil {
		return paragraphs
	}
	paragraphs[0] += fmt.Sprintf(" That was first seen at %s, and %s arrived since.", timeOf(s.Since), human.Count(s.Arrived, "row"))
	if s.LastClient != "" {
		paragraphs[0] += " The last client to poll was " + s.LastClient + "."
	}
	if h := s.Holder; h != nil {
		paragraphs = append(paragraphs, "The reader waits for the snapshot held by "+h.who+". "+h.Advice)
	}
	return paragraphs
}

// DepthText is the depth, with its cap. It is empty if that was not measured.
func (q Queue) DepthText() string {
	switch {
	case q.Depth == nil:
		return ""
	case *q.DepthCapped:
		return human.Number(float64(*q.Depth)) + " or more"
	}
	return human.Number(float64(*q.Depth))
}

func (q Queue) inLane() string {
	if q.OldestLane == "" {
		return ""
	}
	return ", in lane " + q.OldestLane + ","
}

// Facts gives the figures that are known, in sentences.
func (q Queue) Facts() (facts []string) {
	add := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	if q.PollsPerSecond != nil {
		add("%s and %s per second, with %s of a core.", human.Count(*q.PollsPerSecond, "poll"), human.Count(*q.PagesPerSecond, "page"), human.Percent(*q.BusyCores))
	}
	if q.InsertsPerSecond != nil {
		add("%s in and %s taken per second.", human.Count(*q.InsertsPerSecond, "row"), human.Number(*q.TakenPerSecond))
	}
	switch {
	case q.Depth == nil:
	case *q.Depth > 0 && q.OldestAgeSeconds != nil:
		add("Rows due: %s. The oldest%s has waited %s.", q.DepthText(), q.inLane(), human.Seconds(*q.OldestAgeSeconds))
	default:
		add("Rows due: %s.", q.DepthText())
	}
	if q.NotMeasured != "" {
		add("Not measured: %s", q.NotMeasured)
	}
	if p := q.IdlePolling; p != nil {
		add("%s per second find nothing: %s of the server's calls, and %s of its time. With %s at one poll a second each, backing off saves %s per second and %s of a core.",
			human.Count(p.CallsPerSecond, "poll"), human.Percent(p.ShareOfCalls), human.Percent(p.ShareOfTime),
			human.Count(float64(p.Pollers), "poller"), human.Count(p.SavedCallsPerSecond, "call"), human.Percent(p.SavedCores))
	}
	if q.LiveRows != nil {
		add("The table has %s and %s%s.", human.Count(float64(*q.LiveRows), "live row"), human.Count(float64(*q.DeadRows), "dead one"), q.growth())
	}
	if len(q.Clients) > 0 {
		add("Polled by %s.", strings.Join(q.Clients, ", "))
	}
	switch {
	case q.Library != "":
		add("It is a table of %s.", q.Library)
	case q.Basis == queue.Declared:
		add("It is declared in the queues file.")
	default:
		add("It is known by its polls.")
	}
	return facts
}

func (q Queue) growth() string {
	switch {
	case q.GrowthPerSecond == nil || *q.GrowthPerSecond == 0:
		return ""
	case *q.GrowthPerSecond < 0:
		return ", and shrinks by " + human.Count(-*q.GrowthPerSecond, "row") + " per second"
	}
	return ", and grows by " + human.Count(*q.GrowthPerSecond, "row") + " per second"
}
