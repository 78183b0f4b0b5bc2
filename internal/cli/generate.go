package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func generateCommands(app *kingpin.Application) []command {
	generate := app.Command("generate", "Print files for other tools, with your settings.")
	return []command{rulesCommand(generate)}
}

func rulesCommand(generate *kingpin.CmdClause) command {
	cmd := generate.Command("rules", "Print the Prometheus recording rules and alerts.")
	options := rules.DefaultOptions()
	output := cmd.Flag("output", "Write to this file instead of standard output.").PlaceHolder("FILE").String()
	promDurationFlag(cmd, "window", "The stretch that rates are taken over. It should hold four scrapes or more.", &options.Window)
	promDurationFlag(cmd, "for", "How long a finding lasts before its alert fires.", &options.For)
	promDurationFlag(cmd, "interval", "The time between evaluations; 0s is Prometheus's evaluation_interval.", &options.Interval)
	cmd.Flag("selector", `Judge only the series that match, such as job="pgflatline",datname!="test".`).PlaceHolder("MATCHERS").StringVar(&options.Selector)
	thresholds := thresholdFlags(cmd)

	return command{clause: cmd, run: func(_ context.Context, out streams) error {
		options.Thresholds = *thresholds
		file, err := rules.Generate(options)
		if err != nil {
			return err
		}
		if *output == "" {
			_, err = out.stdout.Write(file)
		} else {
			err = os.WriteFile(*output, file, 0o644) //nolint:gosec // Prometheus reads it as another user.
		}
		if err != nil {
			return fmt.Errorf("write the rules: %w", err)
		}
		return nil
	}}
}

// thresholdFlags returns thresholds that are filled in, but not validated, once the flags are parsed.
func thresholdFlags(cmd *kingpin.CmdClause) *detect.Thresholds {
	t := detect.DefaultThresholds()
	numberFlag(cmd, "pages-per-work", "A finding touches at least this many pages for each call, row or WAL record.", &t.PagesPerWork)
	numberFlag(cmd, "pages-per-second", "A finding touches at least this many pages a second.", &t.PagesPerSecond)
	numberFlag(cmd, "calls-per-minute", "A finding runs at least this often.", &t.CallsPerMinute)
	numberFlag(cmd, "min-calls", "A finding has at least this many calls in the window.", &t.MinCalls)
	numberFlag(cmd, "busy-cores", "Severity rises at this many seconds of execution a second.", &t.BusyCores)
	return &t
}

// numberFlag takes its default from what target holds.
func numberFlag(cmd *kingpin.CmdClause, name, help string, target *float64) {
	parsedFlag(cmd, name, help, fmt.Sprint(*target), "a number", target, func(text string) (float64, error) {
		return strconv.ParseFloat(text, 64)
	})
}

// promDurationFlag reads a duration as Prometheus writes one, and takes its default from what target holds.
func promDurationFlag(cmd *kingpin.CmdClause, name, help string, target *time.Duration) {
	parsedFlag(cmd, name, help, model.Duration(*target).String(), "a Prometheus duration such as 30s, 5m or 1h30m", target,
		func(text string) (time.Duration, error) {
			d, err := model.ParseDuration(text)
			return time.Duration(d), err
		})
}
