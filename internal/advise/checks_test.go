package advise

import (
	"bytes"
	"os"
	"testing"
)

func TestEveryCauseHasAFileATestAndALineInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/diagnosing.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		for _, file := range []string{string(c.code) + ".go", string(c.code) + "_test.go"} {
			if _, err := os.Stat(file); err != nil {
				t.Error(err)
			}
		}
		if !bytes.Contains(manual, []byte("`"+c.code+"`")) {
			t.Errorf("the manual lacks %s", c.code)
		}
	}
}
