package report

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Verdict is the answer to "do I have a flat line?".
type Verdict string

// The verdicts.
const (
	HasFindings Verdict = "findings"
	Blind       Verdict = "blind"
	Measuring   Verdict = "measuring"
	Clear       Verdict = "clear"
)

// Verdicts lists them, worst first.
var Verdicts = []Verdict{HasFindings, Blind, Measuring, Clear}

// LeastWatch is how long a server must have been watched before finding nothing means anything.
const LeastWatch = 9 * time.Second

// A Server is one server's verdict.
type Server struct {
	Target  string  `json:"target,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Blind may be set beside findings too: there may be more of them.
	Blind []detect.BlindCondition `json:"blind,omitempty"`
	// Unread names the databases whose tables and indexes could not be read. Their statements are still judged.
	Unread      []string  `json:"unread_databases,omitempty"`
	CollectedAt time.Time `json:"collected_at,omitzero"`
}

// Judge gives the verdict on a snapshot, which is nil before the first collection.
func Judge(target string, snapshot *monitor.Snapshot) Server {
	if snapshot == nil {
		return Server{Target: target, Verdict: Measuring}
	}
	s := Server{Target: target, Verdict: Clear, Blind: snapshot.Blind, CollectedAt: snapshot.At}
	for _, db := range snapshot.Databases {
		if db.Err != nil {
			s.Unread = append(s.Unread, sqltext.Printable(db.Name))
		}
	}
	switch {
	case snapshot.NeedsAttention():
		s.Verdict = HasFindings
	case len(snapshot.Blind) > 0 || snapshot.Statements == nil:
		s.Verdict = Blind
	case snapshot.Statements.Watched < LeastWatch || snapshot.Pending:
		s.Verdict = Measuring
	}
	return s
}
