package alerts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const example = "../deploy/alertmanager/"

func amtool(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testenv.Tool(t, "amtool"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("amtool %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestTheExampleRoutesBySeverityAndRendersText(t *testing.T) {
	amtool(t, "check-config", example+"alertmanager.yml")
	for severity, receiver := range map[string]string{"critical": "page", "warning": "ticket", "info": "log"} {
		amtool(t, "config", "routes", "test", "--config.file", example+"alertmanager.yml", "--verify.receivers", receiver, "severity="+severity)
	}
	data := filepath.Join(t.TempDir(), "data.json")
	const alert = `{"status": "firing", "commonAnnotations": {"summary": "Slow."}, "alerts": [{"annotations": {"description": "a <> b", "page_url": "/p", "runbook_url": "/r"}}]}`
	if err := os.WriteFile(data, []byte(alert), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"title": "[FIRING] Slow.", "text": "a <> b\nStatus page: /p\nRunbook: /r", "slack": "```a &lt;&gt; b```\nStatus page: /p\nRunbook: /r"} {
		got := amtool(t, "template", "render", "--template.glob", example+"*.tmpl", "--template.data", data, "--template.text", `{{ template "pgflatline.`+name+`" . }}`)
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestOneCauseMakesOnePage(t *testing.T) {
	config, err := os.ReadFile(example + "alertmanager.yml")
	if err != nil {
		t.Fatal(err)
	}
	url := "--alertmanager.url=http://" + testenv.StartAlertmanager(t, string(config)).Address
	const outbox = " datname=app schemaname=public relname=outbox"
	for _, alert := range []string{
		"PgflatlineEmptyPoll instance=a datname=app queryid=1 severity=critical", "PgflatlineEmptyPoll instance=a datname=app queryid=1 severity=warning",
		"PgflatlinePollGrowing instance=a datname=app queryid=1",
		"PgflatlineExporterDown instance=b", "PgflatlineAbsent", "PgflatlineInvalidIndex instance=b" + outbox,
		"PgflatlineOldSnapshot instance=c" + outbox, "PgflatlineVacuumBehind instance=c" + outbox,
		"PgflatlineBlind instance=d", "PgflatlineSourceFailing instance=d source=statements",
		"PgflatlinePollGrowing instance=e datname=app queryid=1",
		"PgflatlineSparsePoll instance=f fingerprint=a severity=warning", "PgflatlineSparsePoll instance=f fingerprint=a severity=info",
		// Two findings of several entries each, and so without a queryid.
		"PgflatlineEmptyPoll instance=g fingerprint=a severity=critical", "PgflatlineOneRowPoll instance=g fingerprint=b severity=info",
		"PgflatlineQueueStalled instance=h" + outbox, "PgflatlineQueueLate instance=h" + outbox, "PgflatlineIdlePolling instance=h" + outbox,
		"PgflatlineTableOnlyGrows instance=h" + outbox, "PgflatlineQueueLate instance=h datname=app schemaname=public relname=jobs",
		"PgflatlineIndexChangeHurt instance=i queryid=1 indexrelname=x" + outbox, "PgflatlineInvalidIndex instance=i indexrelname=x" + outbox,
		"PgflatlineEmptyPoll instance=i datname=app queryid=1 severity=warning", "PgflatlineSparsePoll instance=i datname=app queryid=2 severity=warning",
	} {
		amtool(t, append([]string{url, "alert", "add"}, strings.Fields(alert)...)...)
	}
	want := []string{
		"PgflatlineBlind", "PgflatlineEmptyPoll", "PgflatlineEmptyPoll", "PgflatlineExporterDown", "PgflatlineIndexChangeHurt", "PgflatlineOldSnapshot", "PgflatlineOneRowPoll", "PgflatlinePollGrowing",
		"PgflatlineQueueLate", "PgflatlineQueueStalled", "PgflatlineSparsePoll", "PgflatlineSparsePoll",
	}
	testenv.Eventually(t, "one alert for each cause", func() error {
		got := slices.DeleteFunc(strings.Fields(amtool(t, url, "alert", "query")), func(word string) bool { return !strings.HasPrefix(word, "Pgflatline") })
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("active: %v", got)
		}
		return nil
	})
}
