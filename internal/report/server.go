package report

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A Server is one server's verdict.
type Server struct {
	Target  string               `json:"target,omitempty"`
	Verdict detect.ServerVerdict `json:"verdict"`
	// Blind may be set beside findings too: there may be more of them.
	Blind []detect.BlindCondition `json:"blind,omitempty"`
	// Unread names the databases whose tables and indexes could not be read. Their statements are still judged.
	Unread      []string  `json:"unread_databases,omitempty"`
	CollectedAt time.Time `json:"collected_at,omitzero"`
}

// ServerOf describes a snapshot's verdict. The snapshot is nil before the first collection.
func ServerOf(target string, snapshot *monitor.Snapshot) Server {
	s := Server{Target: target, Verdict: snapshot.Verdict()}
	if snapshot == nil {
		return s
	}
	s.Blind, s.CollectedAt = snapshot.Blind, snapshot.At
	for _, db := range snapshot.Databases {
		if db.Err != nil {
			s.Unread = append(s.Unread, sqltext.Printable(db.Name))
		}
	}
	return s
}
