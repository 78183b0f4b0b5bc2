package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// ManyDeadRows is the least that could explain a hundred pages.
const ManyDeadRows = 1000

func vacuumLag(a *analysis) *result {
	blamed, final := a.deadRowsBlamed()
	if !blamed || a.has(OldSnapshot) {
		return nil
	}
	last := "It has not been vacuumed since its counters began"
	if !a.hot.LastVacuum.IsZero() {
		last = "It was last vacuumed " + human.Seconds(max(a.Now.Sub(a.hot.LastVacuum).Seconds(), 0)) + " ago"
	}
	settings := []string{"autovacuum_vacuum_scale_factor = 0", "autovacuum_vacuum_threshold = 1000"}
	if a.hot.AutovacuumOff {
		last, settings = last+", and autovacuum is off for it", slices.Insert(settings, 0, "autovacuum_enabled = on")
	}
	alter := "ALTER TABLE " + a.hot.SQLName()
	fix := &Fix{
		Maintenance: []string{a.vacuum(), alter + " SET (" + strings.Join(settings, ", ") + ");"},
		Advice:      []string{"No index cures this. The settings make autovacuum come sooner."},
	}
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, " ")
		undo := " RESET (" + name + ");"
		if before, set := a.hot.Option(name); set {
			undo = " SET (" + name + " = " + sqltext.QuoteLiteral(before) + ");"
		}
		fix.UndoMaintenance = append(fix.UndoMaintenance, alter+undo)
	}
	return &result{evidence: fmt.Sprintf("%s %s. %s", a.describeDeadRows(), last, a.describeAccess()), fix: fix, final: final, incurable: final}
}

// deadRowsBlamed reports whether dead rows add to the pages, and whether the statement would be cheap without them.
func (a *analysis) deadRowsBlamed() (blamed, alone bool) {
	const manyPages = 100
	dead, live := float64(a.hot.DeadRows), float64(a.hot.LiveRows)
	switch {
	case dead < ManyDeadRows:
		return false, false
	case dead > live && a.Pages*live/(live+dead) < manyPages:
		return true, true
	case a.scan == nil || a.driver == nil:
		return dead > live, false
	}
	fewLive := a.Accesses[a.driver.OID].Fetched < dead
	// A partial index holds few live rows, so that fewer dead ones fill it.
	rightIndex := a.driver.usable(a.scan) && dead > float64(a.driver.Rows)/4 && (a.driver.serves(a.scan) || a.Accesses[a.driver.OID].Fetched < manyRows)
	return fewLive && (rightIndex || dead > live), fewLive && rightIndex && !a.reproduced()
}

func (a *analysis) describeDeadRows() string {
	return fmt.Sprintf("%s has %s and %s.", quote(a.hot.Name.Name), count(float64(a.hot.DeadRows), "dead row"), count(float64(a.hot.LiveRows), "live one"))
}

func (a *analysis) vacuum() string { return "VACUUM (ANALYZE) " + a.hot.SQLName() + ";" }
