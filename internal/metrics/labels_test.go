package metrics

import (
	"strings"
	"testing"
)

// Prometheus renames a label that the target has too, which would leave an alert with nothing to match.
func TestEveryLabelThatTheRulesCanMeetIsReserved(t *testing.T) {
	for _, family := range Catalog() {
		for _, label := range family.Labels {
			if !strings.HasSuffix(family.Name, "_info") && !UseOf(label).Exported() {
				t.Errorf("label %s of %s is not reserved", label, family.Name)
			}
		}
	}
}

func TestLabelsThatOnlyDescribeAreFreeForTargets(t *testing.T) {
	for _, label := range append([]string{"role", "version", "class", "server_address"}, adviceLabels...) {
		if UseOf(label) != Unreserved {
			t.Errorf("label %s is reserved", label)
		}
	}
}
