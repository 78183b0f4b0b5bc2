package depth

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
)

const (
	// pagesPerSecond leaves a margin under the 50 that are promised.
	pagesPerSecond = 40
	leastPause     = 5 * time.Second
	// A figure is fresh until a while after the next is due, and never for longer than mostFresh.
	freshMargin, mostFresh = 45 * time.Second, 5 * time.Minute
)

// pause is how long to wait after touching so many pages.
func pause(pages int64) time.Duration {
	return max(leastPause, time.Duration(pages)*time.Second/pagesPerSecond)
}

func freshFor(pages int64) time.Duration { return min(pause(pages)+freshMargin, mostFresh) }

// costOfFailure stands for the pages of a read that did not report them. One that waited for a lock touched none.
func costOfFailure(err error, tablePages int64) int64 {
	switch postgres.SQLState(err) {
	case postgres.LockNotAvailable:
		return 0
	case postgres.QueryCanceled:
		return min(tablePages, int64(barredFor.Seconds())*pagesPerSecond)
	}
	return min(tablePages, MaxRows)
}
