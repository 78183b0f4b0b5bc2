package cli

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/sync/errgroup"

	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/web"
)

const (
	defaultPort = "10187"
	gcPercent   = 30
)

func serveCommand(app *kingpin.Application, manual fs.FS) command {
	cmd := app.Command("serve", "Export metrics for Prometheus, and show the status page. This is the default command.").Default()
	flags := newServerFlags(cmd).withAcceptFile(cmd).withQueuesFile(cmd).withMeasureQueues(cmd)
	addresses := cmd.Flag("web.listen-address", "Where to listen. Repeatable.").Default(":" + defaultPort).Strings()
	webConfig := cmd.Flag("web.config.file", "An exporter-toolkit file that turns on HTTPS and basic auth, for OTLP too.").PlaceHolder("FILE").String()
	externalURL := cmd.Flag("web.external-url", "Where a browser reaches this exporter. Alerts then link to its status page and its runbooks.").PlaceHolder("URL").String()
	options := &flags.withFilters(cmd).options
	goDurationFlag(cmd, "collect.min-interval", "Scrapes closer together than this share one collection.", &options.MinInterval)
	intFlag(cmd, "statements.limit", "The most statements to export; 0 is no limit.", &options.Limits.Statements)
	intFlag(cmd, "indexes.limit", "The most indexes to export; 0 is no limit.", &options.Limits.Indexes)
	intFlag(cmd, "tables.limit", "The most tables to export; 0 is no limit.", &options.Limits.Tables)
	intFlag(cmd, "queues.limit", "The most queues to export; 0 is no limit.", &options.Limits.Queues)
	goDurationFlag(cmd, "queues.stall-after", stallAfterHelp, &options.StallAfter)
	cmd.Flag("query-text", "Show statements' redacted text.").Default("true").BoolVar(&options.QueryText)
	cmd.Flag("advice", "Work out each finding's cause and an unproved fix, from the catalogs and the counters.").Default("true").BoolVar(&options.Advice)
	receiving := newOTLPFlags(cmd)
	thresholdFlags(cmd, &options.Thresholds)
	newLogger := logFlags(cmd)

	return command{cmd, func(ctx context.Context, out streams) error {
		// The heap is mostly counters that live on, and little garbage is made, so collecting sooner is cheap.
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		logger := newLogger(out.stderr)
		options.Logger = logger
		options.Command = monitor.CommandOptions{Program: programName(), ConfigFile: flags.configFile, DiagnoseFlags: changedThresholds(options.Thresholds) + flags.diagnoseFlag()}
		if err := toolkit.Validate(*webConfig); err != nil {
			return fmt.Errorf("--web.config.file: %w", err)
		}
		site := web.Site{Manual: manual}
		if *externalURL != "" {
			var err error
			if site.ExternalURL, err = web.ExternalURLInfo(*externalURL); err != nil {
				return fmt.Errorf("--web.external-url: %w", err)
			}
		}
		receiver, endpoints, err := receiving.receivers(options.QueryText)
		if err != nil {
			return err
		}
		servers := fleet.Fleet{Sampled: true}
		defer servers.Close()
		reloader := newReloader(flags, &servers, logger)
		if err := reloader.load(); err != nil {
			return err
		}
		defer reloader.watchSignal()()
		// Scrapes under way then answer at once, and their queries are cancelled.
		defer context.AfterFunc(ctx, servers.Close)()

		site.Servers, site.Files = &servers, reloader.files
		if receiver != nil {
			site.Spans, site.Collectors = receiver.Ranker, append(site.Collectors, receiver.Refused)
		}
		if flags.configFile != "" || flags.acceptFile != "" || flags.queuesFile != "" {
			site.Collectors = append(site.Collectors, reloader.succeeded)
		}
		handler := site.Handler()
		for _, address := range *addresses {
			endpoints = append(endpoints, endpoint{flag: "web.listen-address", address: address, handler: handler})
		}
		logger.Info("Starting pgflatline", "version", version.Version, "servers", len(servers.Members()))
		return serveEndpoints(ctx, endpoints, *webConfig, logger)
	}}
}

// An endpoint is an address to listen on, and the flag that gave it.
type endpoint struct {
	flag, address string
	handler       http.Handler
	// configure is nil for a server with the usual settings.
	configure func(*http.Server)
}

// serveEndpoints serves all of them, with the TLS and auth of webConfig, until ctx ends or one fails.
func serveEndpoints(ctx context.Context, endpoints []endpoint, webConfig string, logger *slog.Logger) error {
	listeners := make([]net.Listener, len(endpoints))
	for i, e := range endpoints {
		var err error
		if listeners[i], err = net.Listen("tcp", e.address); err != nil {
			return fmt.Errorf("--%s: %w", e.flag, err)
		}
		defer listeners[i].Close()
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, e := range endpoints {
		logger := logger.With("flag", e.flag)
		group.Go(func() error {
			return web.Serve(ctx, e.handler, logger, func(server *http.Server) error {
				if e.configure != nil {
					e.configure(server)
				}
				return toolkit.Serve(listeners[i], server, &toolkit.FlagConfig{WebConfigFile: &webConfig}, logger)
			})
		})
	}
	return group.Wait()
}
