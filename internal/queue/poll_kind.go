package queue

// PollKind is the structure of a poll.
type PollKind int

// The kinds of poll, the weakest evidence of a queue first.
const (
	NoPoll       PollKind = iota
	FollowsRows           // a cursor that asks for the rows after a position
	ReadsWaiting          // a read of the first waiting rows
	Claims                // a claim with SKIP LOCKED
)
