package e2e

import (
	"os"
	"regexp"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// scratchDir is a temporary directory that the server's user can enter when we are root.
func scratchDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "demo-test-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func expectEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestDemoTellsTheStoryAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := scratchDir(t)
	output, code := run(t, []string{"TMPDIR=" + dir}, "demo", "--web.listen-address=127.0.0.1:0")
	if code != 0 {
		t.Fatalf("exit %d:\n%s", code, output)
	}
	for _, want := range []string{
		`100%`, `Finding \(empty\)`, `FROM outbox WHERE status = \$1 OR`, `0 rows, [\d,]{3,} pages`,
		`outbox_topic_status: [\d,]+ hits`, `1\. .*outbox-relay to shop\s+SELECT id, topic, payload`, `They\s+agree`, `leading column is skipped`, `Proved\. On a copy of all 500,000 rows`, `After: \d(\.\d+)? pages? per call, down from [\d,]{3,}`,
		`in the future, of 50,000 rows: [\d,]+ pages before, 2,\d{3}\s+after\.\s+The\s+fix\s+fails`, `The lasting fix`, `ORDER\s+BY\s+next_attempt_at,\s+id`,
		`first fix +2,\d{3} pages per call\s+lasting +\d pages? per call`, `The queue, found by its poll: public.outbox is idle`, `Rows due: 0\.`,
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("no %s in:\n%s", want, output)
		}
	}
	expectEmpty(t, dir)
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	dir := scratchDir(t)
	demo := testenv.StartProcess(t, []string{"TMPDIR=" + dir}, testenv.Binary(t), "demo", "--web.listen-address=127.0.0.1:0")
	expectOutput(t, demo, "10%")
	if files, _ := os.ReadDir(dir); len(files) == 0 {
		t.Fatal("the server's files are not where this test looks for them")
	}
	demo.Signal(os.Interrupt)
	if code := demo.Wait(); code != 0 {
		t.Errorf("exit %d:\n%s", code, demo.Output())
	}
	expectEmpty(t, dir)
}
