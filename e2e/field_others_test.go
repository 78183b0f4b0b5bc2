package e2e

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

var isRead = regexp.MustCompile(`(?i)^\s*(SELECT|WITH)\b`)

// An otherRead is a read of others.sql, with its pages before the fix.
type otherRead struct {
	statement, queryID string
	pages              float64
}

// otherQueryIDs returns the query identifier of each statement of others.sql, in order.
func otherQueryIDs(t *testing.T, c testenv.LoadedCase) (ids []string) {
	conn := c.Server.Connect(t, c.Name)
	defer c.Server.Disconnect(t, conn)
	for _, statement := range c.Others {
		var plans []struct {
			QueryID int64 `json:"Query Identifier"`
		}
		if err := conn.QueryRow(t.Context(), "EXPLAIN (VERBOSE, FORMAT JSON) "+statement, pgx.QueryExecModeSimpleProtocol).Scan(&plans); err != nil || plans[0].QueryID == 0 {
			t.Fatalf("%s has no query identifier: %v", statement, err)
		}
		ids = append(ids, strconv.FormatInt(plans[0].QueryID, 10))
	}
	return ids
}

func (r *fieldResult) measureOtherReads(t *testing.T) (reads []otherRead) {
	ids := otherQueryIDs(t, r.LoadedCase)
	for i, statement := range r.Others {
		if isRead.MatchString(statement) {
			reads = append(reads, otherRead{statement, ids[i], pagesOfNewClient(t, r.WithPoll(statement))})
		}
	}
	return reads
}

// judgeOtherReads finds the reads that the fix has slowed. Without a proof it is enough to have warned of them.
func (r *fieldResult) judgeOtherReads(t *testing.T, reads []otherRead) {
	named := map[string]bool{}
	for _, other := range r.finding.Fix.OtherStatements {
		named[other.QueryID] = true
	}
	for _, read := range reads {
		switch after := pagesOfNewClient(t, r.WithPoll(read.statement)); {
		case after <= 2*read.pages+10:
		case named[read.queryID] && !r.proving:
			t.Logf("the fix takes a statement that it names from %.0f pages to %.0f: %s", read.pages, after, read.statement)
		default:
			r.outcome = outcomeHarmful
			r.fault("the fix takes another statement from %.0f pages to %.0f: %s", read.pages, after, read.statement)
		}
	}
}
