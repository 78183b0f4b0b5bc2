package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/version"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/web"
)

const defaultPort = "10187"

func serveCommand(app *kingpin.Application) command {
	cmd := app.Command("serve", "Export metrics for Prometheus. This is the default command.").Default()
	flags := newServerFlags(cmd)
	listen := &toolkit.FlagConfig{
		WebListenAddresses: cmd.Flag("web.listen-address", "Where to listen. Repeatable.").Default(":" + defaultPort).Strings(),
		WebConfigFile:      cmd.Flag("web.config.file", "An exporter-toolkit file that turns on HTTPS and basic auth.").PlaceHolder("FILE").String(),
		WebSystemdSocket:   new(bool),
	}
	options := &flags.withFilters(cmd).options
	goDurationFlag(cmd, "collect.min-interval", "Scrapes closer together than this share one collection.", &options.MinInterval)
	limitFlag(cmd, "statements", &options.Limits.Statements)
	limitFlag(cmd, "indexes", &options.Limits.Indexes)
	limitFlag(cmd, "tables", &options.Limits.Tables)
	cmd.Flag("query-text", "Show statements' redacted text.").Default("true").BoolVar(&options.QueryText)
	thresholds := thresholdFlags(cmd)
	newLogger := logFlags(cmd)

	return command{cmd, func(ctx context.Context, out streams) error {
		logger := newLogger(out.stderr)
		options.Thresholds, options.Logger = *thresholds, logger
		if err := toolkit.Validate(*listen.WebConfigFile); err != nil {
			return fmt.Errorf("--web.config.file: %w", err)
		}
		var servers fleet.Fleet
		defer servers.Close()
		reloader := newReloader(flags, &servers, logger)
		if err := reloader.load(); err != nil {
			return err
		}
		defer reloader.watchSignal()()
		// Scrapes under way then answer at once, and their queries are cancelled.
		defer context.AfterFunc(ctx, servers.Close)()

		var own []prometheus.Collector
		if flags.configFile != "" {
			own = append(own, reloader.succeeded)
		}
		logger.Info("Starting pgflatline", "version", version.Version, "servers", len(servers.Members()))
		return web.Serve(ctx, web.Handler(&servers, own...), logger, func(s *http.Server) error { return toolkit.ListenAndServe(s, listen, logger) })
	}}
}
