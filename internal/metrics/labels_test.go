package metrics

import "testing"

func TestEveryLabelThatTheRulesCanMeetIsReserved(t *testing.T) {
	for _, family := range Catalog() {
		for _, label := range family.Labels {
			if want := family.Name != Name("server_info") && label != "class"; UseOf(label).Exported() != want {
				t.Errorf("label %s of %s: want reserved = %v", label, family.Name, want)
			}
		}
	}
}
