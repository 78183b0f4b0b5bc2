package detect

// QueueState says whether a queue drains.
type QueueState string

// The states of a queue.
const (
	// Stalled means that rows keep arriving, and that nothing takes them.
	Stalled QueueState = "stalled"
	// Late means that the oldest due row is older than the queue's max_age.
	Late QueueState = "late"
	// Draining means that rows are taken, or arrive while it is polled. Idle is any other queue.
	Draining QueueState = "draining"
	Idle     QueueState = "idle"
)

// QueueStates lists them, worst first.
var QueueStates = []QueueState{Stalled, Late, Draining, Idle}

// StallReason says how a queue has stalled.
type StallReason string

// The reasons for a stall.
const (
	// PollsStopped means that no poll was counted. PollsFail means that polls are still sent, and fail or take nothing.
	PollsStopped StallReason = "polls_stopped"
	PollsFail    StallReason = "polls_fail"
	// ReaderGetsNothing means that a cursor's polls go on, and return no row.
	ReaderGetsNothing StallReason = "reader_gets_nothing"
)

// IdlePolling is a queue's polls that find nothing, when there are very many.
type IdlePolling struct {
	// CallsPerSecond counts the empty calls. The shares are of all the server's top-level statements.
	CallsPerSecond, ShareOfCalls, ShareOfTime float64
	// Pollers is the most connections that were seen to poll, and at least 1.
	Pollers int
	// These are saved if each of them polls once a second.
	SavedCallsPerSecond, SavedCores float64
}
