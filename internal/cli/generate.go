package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/dashboards"
	"github.com/pgflatline/pgflatline/internal/rules"
)

func generateCommands(app *kingpin.Application) []command {
	generate := app.Command("generate", "Print files for other tools, with your settings.")
	return []command{rulesCommand(generate), dashboardsCommand(generate)}
}

// packFlags are the settings that rules and dashboards must share.
func packFlags(cmd *kingpin.CmdClause, options *rules.Options) {
	promDurationFlag(cmd, "window", "The range that rates are taken over. It should hold four scrapes or more.", &options.Window)
	cmd.Flag("selector", `Only the series that match, such as job="pgflatline",datname!="test".`).PlaceHolder("MATCHERS").StringVar(&options.Selector)
	cmd.Flag("label", "A label of your targets that tells servers apart, such as cluster. Repeatable.").PlaceHolder("NAME").StringsVar(&options.Labels)
	thresholdFlags(cmd, &options.Thresholds)
}

func rulesCommand(generate *kingpin.CmdClause) command {
	cmd := generate.Command("rules", "Print the Prometheus alerts and recording rules.")
	options, resource := rules.DefaultOptions(), rules.Resource{Labels: map[string]string{}}
	output := cmd.Flag("output", "Write to this file instead of standard output.").PlaceHolder("FILE").String()
	packFlags(cmd, &options)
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
		options.GrowthPeriod = max(options.GrowthPeriod, options.Window)
		if *form == "prometheusrule" {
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
	packFlags(cmd, &options)

	return command{cmd, func(_ context.Context, out streams) error {
		options.GrowthPeriod = max(options.GrowthPeriod, options.Window)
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
