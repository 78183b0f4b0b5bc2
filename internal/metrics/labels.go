package metrics

import "slices"

// MaxLabelBytes is the longest value of a label. Azure's managed Prometheus fails a whole scrape at 1,024.
const MaxLabelBytes = 1000

// The sets of labels that the rules and dashboards join on.
var (
	TopLevelLabels  = []string{"datname", "user", "queryid"}
	StatementLabels = slices.Concat(TopLevelLabels, []string{"toplevel"})
	FindingLabels   = []string{"datname", "user", "fingerprint", "queryid"}
	TableLabels     = []string{"datname", "schemaname", "relname"}
	IndexLabels     = slices.Concat([]string{"datname"}, relationLabels)
)

// relationLabels tell one database's tables and indexes apart.
var relationLabels = []string{"schemaname", "relname", "indexrelname"}

// LabelUse says why a label's name is reserved.
type LabelUse int

// The uses.
const (
	// Unreserved is any other name, which is free for a target's labels.
	Unreserved LabelUse = iota
	// KeyLabel says which database, statement, table or index a series is about.
	KeyLabel
	// DetailLabel is matched by the rules themselves, or is only on an info series, so a selector cannot use it.
	DetailLabel
	// StatusLabel is on the series about the collection and the server's state.
	StatusLabel
	// ForeignLabel is on none of a server's series, but means something to the alerts or the dashboards.
	ForeignLabel
)

// reservedLabels omits the labels of pgflatline_server_info, which no rule reads: a target may have a "role".
// It omits the other labels that only describe, such as "class" and "fix", which config files may already give a target.
var reservedLabels = map[LabelUse][]string{
	KeyLabel:     {"datname", "user", "queryid", "schemaname", "relname", "indexrelname"},
	DetailLabel:  {"__name__", "toplevel", "kind", "fingerprint", "query"},
	StatusLabel:  {"reason", "source", "holder"},
	ForeignLabel: {"instance", "service", "datasource", "alertname", "alertstate", "severity"},
}

// UseOf returns what a label's name is reserved for.
func UseOf(label string) LabelUse {
	for use, labels := range reservedLabels {
		if slices.Contains(labels, label) {
			return use
		}
	}
	return Unreserved
}

// Exported reports whether the label is on a server's series. If a target had it too, Prometheus would rename ours.
func (u LabelUse) Exported() bool { return u != Unreserved && u != ForeignLabel }
