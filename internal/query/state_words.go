package query

import (
	"slices"
	"strings"
)

var (
	waitingWords = strings.Fields(`pending new created ready waiting queued enqueued available scheduled open idle todo unsent unprocessed unpublished
		retry retryable retrying failed running processing active started locked claimed`)
	finishedWords = strings.Fields(`done completed complete finished published sent processed succeeded success delivered closed`)
)

// MeansWaiting reports whether a value is a common word for the state of a row that is not finished.
func MeansWaiting(value string) bool { return slices.Contains(waitingWords, strings.ToLower(value)) }

// MeansFinished reports whether a value is a common word for the state of a finished row.
func MeansFinished(value string) bool { return slices.Contains(finishedWords, strings.ToLower(value)) }
