package advise

import (
	"bytes"
	"os"
	"testing"
)

func TestEveryCauseHasALineInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/diagnosing.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		if !bytes.Contains(manual, []byte("`"+c.code+"`")) {
			t.Errorf("the manual lacks %s", c.code)
		}
	}
}
