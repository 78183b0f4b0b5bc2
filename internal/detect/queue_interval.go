package detect

import (
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// A QueueInterval is what happened to a queue between two readings.
type QueueInterval struct {
	Seconds float64
	Flow    stats.Flow
	Polls   []PollWork
	// OtherWrites are the rows that purges, upserts and other statements wrote without taking any.
	OtherWrites float64
	// WALRecords are those of the table's database.
	WALRecords float64
}

// PollWork is one poll's work. The flags are those of queue.Poll.
type PollWork struct {
	stats.Usage
	Claims, FollowsRows bool
	Doubtful, Filtered  bool
	// HasTaker is set if some statement changes the state that the poll asks for, or deletes rows.
	HasTaker bool
	// Minor is set for a poll that does not work the queue, such as one that takes back stuck rows. MarkMinor sets it.
	Minor bool
	// Lifetime is since its entries began, and Watched since it was found. FirstCall and LastCall are the readings that had its calls.
	Lifetime, Watched   stats.Usage
	FirstCall, LastCall time.Time
}

// MarkMinor finds the poll that gets most of the rows, and marks those that get under a tenth as many, or that only read beside a claim.
// One that began when the main poll was about to end, within overlap, is its new text.
func MarkMinor(polls []PollWork, overlap time.Duration) {
	if len(polls) < 2 {
		return
	}
	rows := func(p PollWork) float64 { return p.Lifetime.Rows }
	if slices.ContainsFunc(polls, func(p PollWork) bool { return p.Claims && p.Watched.Rows > 0 }) {
		rows = func(p PollWork) float64 { return p.Watched.Rows }
	}
	// A claim that has never got a row may be the one that takes back stuck rows.
	rank := func(p PollWork) []float64 {
		if !p.Claims {
			return []float64{0, rows(p), 0}
		}
		return []float64{min(rows(p), 1), rows(p), 1}
	}
	main := slices.MaxFunc(polls, func(a, b PollWork) int { return slices.Compare(rank(a), rank(b)) })
	for n, p := range polls {
		succeeds := !main.FirstCall.IsZero() && p.FirstCall.After(main.FirstCall) && p.FirstCall.After(main.LastCall.Add(-overlap))
		polls[n].Minor = !succeeds && (rows(p) < rows(main)/10 || (main.Claims && !p.Claims))
	}
}

// Work adds up the polls.
func (i QueueInterval) Work() stats.Usage {
	sum := stats.Usage{Seconds: i.Seconds}
	for _, p := range i.Polls {
		sum = sum.Add(p.Usage)
	}
	sum.Seconds = i.Seconds
	return sum
}

// Summed returns the interval with its polls as one.
func (i QueueInterval) Summed() QueueInterval {
	if len(i.Polls) > 0 {
		i.Polls = []PollWork{{Usage: i.Work(), FollowsRows: i.followed()}}
	}
	return i
}

// Joined adds up intervals that follow one another.
func Joined(intervals []QueueInterval) (sum QueueInterval) {
	for _, i := range intervals {
		sum.Seconds, sum.Flow, sum.OtherWrites = sum.Seconds+i.Seconds, sum.Flow.Add(i.Flow), sum.OtherWrites+i.OtherWrites
		sum.Polls = append(sum.Polls, i.Polls...)
	}
	return sum
}

// followed reports whether the table is a log, from which readers take rows without writing to it.
func (i QueueInterval) followed() bool {
	return len(i.Polls) > 0 && !slices.ContainsFunc(i.Polls, func(p PollWork) bool { return !p.FollowsRows })
}

// TakingWrites are the updates and deletes that may have taken a row.
func (i QueueInterval) TakingWrites() float64 { return max(i.Flow.Written()-i.OtherWrites, 0) }

// Taken is the rows that were taken. A row is returned once, but may be written several times; a function returns a row even if it finds none.
func (i QueueInterval) Taken() float64 {
	switch work := i.Work(); {
	case i.followed():
		return work.Rows
	case work.Calls == 0:
		return min(i.TakingWrites(), i.Flow.Inserted)
	default:
		return min(work.Rows, i.Flow.Written())
	}
}

// Two counts of the same rows lie within a factor of sameOrder, with retries and several readers. Fewer than leastRowsOnce agree by chance.
const sameOrder, leastRowsOnce = 5, 3

// BehavesAsPoll reports whether a statement with the structure of a poll claims rows, mostly finds none, or gets each row about once.
// A list page gets the same rows again and again, and a look-up that finds nothing is followed by no write. flow covers the same time.
func (p PollWork) BehavesAsPoll(flow stats.Flow) bool {
	// A few empty calls of a list page prove nothing, if its others were not.
	empty := p.Rows <= EmptyRowsPerCall*p.Calls && (p.Calls >= LeastLifetimeCalls || p.Lifetime.Rows <= EmptyRowsPerCall*p.Lifetime.Calls)
	return p.Claims || (empty && !p.Doubtful) || p.getsRowsOnce(flow)
}

// BehavedAsPoll is BehavesAsPoll for a statement that no longer runs. Its table's counters may cover more time, and a load of history.
func (p PollWork) BehavedAsPoll(flow stats.Flow) bool {
	return p.BehavesAsPoll(flow) || (!p.Doubtful && !p.FollowsRows && p.HasTaker && p.Rows <= flow.Written())
}

func (p PollWork) getsRowsOnce(flow stats.Flow) bool {
	passed := flow.Written()
	if p.FollowsRows {
		passed = flow.Inserted
	}
	return (p.HasTaker || !p.Doubtful) && p.Rows >= leastRowsOnce && p.Rows <= sameOrder*passed && passed <= sameOrder*p.Rows
}

// leastIdleCalls is the empty polls a second from which backing off is worth saying.
const leastIdleCalls = 100

// IdlePollingOf returns nil unless a queue's polls mostly find nothing, and backing off would save most of them.
// server is the work of all top-level statements.
func IdlePollingOf(polls, server stats.Usage, pollers int) *IdlePolling {
	pollers = max(pollers, 1)
	// Each row is taken to have come in a call of its own, so this is the least that was empty.
	empty := polls.PerSecond(polls.Calls - polls.Rows)
	saved := empty - float64(pollers)
	if saved < leastIdleCalls || polls.Rows > EmptyRowsPerCall*polls.Calls || server.Calls == 0 {
		return nil
	}
	seconds := polls.PerCall(polls.ExecSeconds)
	idle := &IdlePolling{
		CallsPerSecond: empty, ShareOfCalls: min(empty/server.PerSecond(server.Calls), 1),
		Pollers: pollers, SavedCallsPerSecond: saved, SavedCores: saved * seconds,
	}
	if server.ExecSeconds > 0 {
		idle.ShareOfTime = min(empty*seconds/server.PerSecond(server.ExecSeconds), 1)
	}
	return idle
}

// KeepWorst returns the positions of up to limit items, which are worst first. Each name gets
// a place before any gets a second, so that tenants' tables of one name cannot take them all.
func KeepWorst(names []string, limit int) (kept []int) {
	var repeats []int
	seen := map[string]bool{}
	for at, name := range names {
		if seen[name] {
			repeats = append(repeats, at)
		} else {
			kept, seen[name] = append(kept, at), true
		}
	}
	if kept = append(kept, repeats...); limit > 0 {
		kept = kept[:min(limit, len(kept))]
	}
	slices.Sort(kept)
	return kept
}

// ShareOfPolls is one table's part of a poll that reads a table of its name in several schemas. Calls go by their scans, and rows by those that passed.
func ShareOfPolls(work stats.Usage, own, all stats.Flow) stats.Usage {
	if own.Scans == 0 {
		return stats.Usage{Seconds: work.Seconds}
	}
	part := work.Scaled(own.Scans / all.Scans)
	if part.Seconds = work.Seconds; all.Written() > 0 {
		part.Rows = work.Rows * own.Written() / all.Written()
	} else if all.Inserted > 0 {
		part.Rows = work.Rows * own.Inserted / all.Inserted
	}
	return part
}
