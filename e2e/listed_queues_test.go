package e2e

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A listedQueue has fields of /api/v1/queues, by their documented names.
type listedQueue struct {
	Datname, Table, Library, State string
	PollsPerSecond                 float64 `json:"polls_per_second"`
	NotMeasured                    string  `json:"not_measured"`
}

func listQueues(t testing.TB, exporter *testenv.Exporter) []listedQueue {
	t.Helper()
	var list struct{ Queues []listedQueue }
	getJSON(t, exporter.URL+"/api/v1/queues", &list)
	return list.Queues
}
