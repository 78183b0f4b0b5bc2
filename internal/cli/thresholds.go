package cli

import (
	"fmt"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/detect"
)

type thresholdFlag struct {
	name, help string
	value      *float64
}

func thresholdFlagsOf(t *detect.Thresholds) []thresholdFlag {
	return []thresholdFlag{
		{"pages-per-work", "A finding touches at least this many pages for each call, row or WAL record.", &t.PagesPerWork},
		{"pages-per-second", "A finding touches at least this many pages per second, or takes a fifth of --busy-cores.", &t.PagesPerSecond},
		{"calls-per-minute", "A finding runs at least this often.", &t.CallsPerMinute},
		{"min-calls", "A finding has at least this many calls in the window.", &t.MinCalls},
		{"busy-cores", "Severity rises at this many seconds of execution per second.", &t.BusyCores},
	}
}

// thresholdFlags takes its defaults from what t holds. It does not validate the values.
func thresholdFlags(cmd *kingpin.CmdClause, t *detect.Thresholds) {
	for _, flag := range thresholdFlagsOf(t) {
		numberFlag(cmd, flag.name, flag.help, flag.value)
	}
}

// changedThresholds writes the flags that give another command the same thresholds.
func changedThresholds(t detect.Thresholds) string {
	return thresholdsThat(t, func(value, usual float64) bool { return value != usual })
}

// loweredThresholds writes those that rules cannot apply by themselves.
func loweredThresholds(t detect.Thresholds) string {
	t.BusyCores = detect.DefaultThresholds().BusyCores
	return thresholdsThat(t, func(value, usual float64) bool { return value < usual })
}

func thresholdsThat(t detect.Thresholds, differ func(value, usual float64) bool) (flags string) {
	defaults := thresholdFlagsOf(new(detect.DefaultThresholds()))
	for i, flag := range thresholdFlagsOf(&t) {
		if differ(*flag.value, *defaults[i].value) {
			flags += fmt.Sprintf(" --%s=%v", flag.name, *flag.value)
		}
	}
	return flags
}
