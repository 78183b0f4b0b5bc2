package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/dashboards"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func generateCommands(app *kingpin.Application) []command {
	generate := app.Command("generate", "Print files for other tools, with your settings.")
	return []command{rulesCommand(generate), dashboardsCommand(generate)}
}

// packFlags are the settings that rules and dashboards must share. It returns a function to call once they are parsed.
func packFlags(cmd *kingpin.CmdClause, options *rules.Options) func() {
	promDurationFlag(cmd, "window", "The range that rates are taken over. It should hold four scrapes or more.", &options.Window)
	cmd.Flag("selector", `Only the series that match, such as job="pgflatline",datname!="test".`).PlaceHolder("MATCHERS").StringVar(&options.Selector)
	cmd.Flag("label", "A label of your targets that tells servers apart, such as cluster. Repeatable.").PlaceHolder("NAME").StringsVar(&options.Labels)
	thresholds := thresholdFlags(cmd)
	return func() {
		options.Thresholds, options.GrowthPeriod = *thresholds, max(options.GrowthPeriod, options.Window)
	}
}

func rulesCommand(generate *kingpin.CmdClause) command {
	cmd := generate.Command("rules", "Print the Prometheus alerts and recording rules.")
	options, resource := rules.DefaultOptions(), rules.Resource{Labels: map[string]string{}}
	output := cmd.Flag("output", "Write to this file instead of standard output.").PlaceHolder("FILE").String()
	applyFlags := packFlags(cmd, &options)
	promDurationFlag(cmd, "for", "How long a finding lasts before its alert fires.", &options.For)
	promDurationFlag(cmd, "interval", "The time between evaluations; 0s is Prometheus's evaluation_interval.", &options.Interval)
	promDurationFlag(cmd, "growth-period", "The step over which growth is compared.", &options.GrowthPeriod)
	cmd.Flag("runbook-url", "Where you keep docs/runbooks.md. Without it, alerts link to an exporter that has --web.external-url.").PlaceHolder("URL").StringVar(&options.RunbookURL)
	cmd.Flag("grafana-url", "Your Grafana, for the alerts' links.").PlaceHolder("URL").StringVar(&options.GrafanaURL)
	cmd.Flag("recording-rules", "Include the recording rules, which only your own queries need.").Default("true").BoolVar(&options.Records)
	form := cmd.Flag("form", "plain, or prometheusrule for the Prometheus operator.").Default("plain").Enum("plain", "prometheusrule")
	cmd.Flag("resource.name", "The PrometheusRule's name.").Default("pgflatline").StringVar(&resource.Name)
	cmd.Flag("resource.namespace", "The PrometheusRule's namespace.").PlaceHolder("NAME").StringVar(&resource.Namespace)
	cmd.Flag("resource.label", "A label for the PrometheusRule, such as release=monitoring. Repeatable.").PlaceHolder("NAME=VALUE").StringMapVar(&resource.Labels)

	return command{cmd, func(_ context.Context, out streams) error {
		if applyFlags(); *form == "prometheusrule" {
			options.Resource = &resource
		}
		file, err := rules.Generate(options)
		if err != nil {
			return err
		}
		if flags := loweredThresholds(options.Thresholds); flags != "" {
			// A comment, so that the file is sound if both streams go to it.
			fmt.Fprintf(out.stderr, "# The exporter decides what is a finding: give pgflatline serve%s too.\n", flags)
		}
		if *output == "" {
			_, err = out.stdout.Write(file)
		} else {
			err = os.WriteFile(*output, file, 0o644)
		}
		if err != nil {
			return fmt.Errorf("write the rules: %w", err)
		}
		return nil
	}}
}

func dashboardsCommand(generate *kingpin.CmdClause) command {
	cmd := generate.Command("dashboards", "Write the Grafana dashboards. Give them the same settings as the rules.")
	options := rules.DefaultOptions()
	output := cmd.Flag("output", "Write a file for each into this directory, instead of printing them one after another.").PlaceHolder("DIR").String()
	applyFlags := packFlags(cmd, &options)

	return command{cmd, func(_ context.Context, out streams) error {
		applyFlags()
		files, err := dashboards.Generate(options)
		if err != nil {
			return err
		}
		for _, file := range files {
			if *output == "" {
				_, err = out.stdout.Write(file.Content)
			} else if err = os.MkdirAll(*output, 0o755); err == nil {
				err = os.WriteFile(filepath.Join(*output, file.Name), file.Content, 0o644)
			}
			if err != nil {
				return fmt.Errorf("write the dashboards: %w", err)
			}
		}
		return nil
	}}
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
