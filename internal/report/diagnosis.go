package report

import (
	"fmt"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Diagnosis is the output of diagnose or explain.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
	// Unexplained is heavy reading that no statement accounts for.
	Unexplained []Unexplained           `json:"unexplained_reads,omitempty"`
	Blind       []detect.BlindCondition `json:"blind,omitempty"`
	Warnings    []string                `json:"warnings,omitempty"`
	// Accepted and AcceptedReads need no attention.
	Accepted      []Finding     `json:"accepted,omitempty"`
	AcceptedReads []Unexplained `json:"accepted_unexplained_reads,omitempty"`
	// DeadRows and OldestSnapshot are given with or without a finding.
	DeadRows       []DeadRows      `json:"dead_rows,omitempty"`
	OldestSnapshot *SnapshotHolder `json:"oldest_snapshot,omitempty"`
	// WindowSeconds is set by diagnose, and Explained by explain.
	WindowSeconds float64    `json:"window_seconds,omitempty"`
	Explained     *Explained `json:"explained,omitempty"`
}

// Explained is the one run of a statement from a file.
type Explained struct {
	Pages    float64 `json:"pages"`
	MaxPages float64 `json:"max_pages"`
	Rows     float64 `json:"rows"`
	Seconds  float64 `json:"seconds"`
	OnCopy   bool    `json:"on_copy"`
}

// DeadRows are those of a table that is polled.
type DeadRows struct {
	Database string `json:"datname"`
	Schema   string `json:"schemaname"`
	Table    string `json:"relname"`
	Dead     int64  `json:"dead_rows"`
	Live     int64  `json:"live_rows"`
}

// A SnapshotHolder keeps vacuum from removing dead rows.
type SnapshotHolder struct {
	Kind stats.XminHolderKind `json:"kind"`
	// PID is a backend's or a standby's. Name is a slot's or a prepared transaction's.
	PID          int     `json:"pid,omitempty"`
	Name         string  `json:"name,omitempty"`
	Database     string  `json:"datname,omitempty"`
	User         string  `json:"user,omitempty"`
	Application  string  `json:"application_name,omitempty"`
	Seconds      float64 `json:"age_seconds,omitempty"`
	Transactions int64   `json:"age_transactions"`
	Advice       string  `json:"advice"`

	who string
}

// HolderOf describes the holder of a snapshot.
func HolderOf(h stats.XminHolder, in *stats.Instance) *SnapshotHolder {
	who, release := advise.DescribeHolder(h, in.Roles)
	holder := &SnapshotHolder{
		Kind: h.Kind, Name: sqltext.Printable(h.Name), Database: sqltext.Printable(in.Databases[h.Database].Name), User: sqltext.Printable(in.Roles[h.Role]),
		Application: sqltext.Printable(h.Application), Seconds: h.Seconds, Transactions: h.Transactions, Advice: "To release it, " + release, who: who,
	}
	if h.Kind == stats.HolderBackend || h.Kind == stats.HolderStandby {
		holder.PID, _ = strconv.Atoi(h.Name)
		holder.Name = ""
	}
	return holder
}

// NeedsAttention reports whether anything was found.
func (d *Diagnosis) NeedsAttention() bool { return len(d.Findings)+len(d.Unexplained) > 0 }

// Warn adds a warning.
func (d *Diagnosis) Warn(format string, args ...any) {
	d.Warnings = append(d.Warnings, sqltext.Printable(fmt.Sprintf(format, args...)))
}
