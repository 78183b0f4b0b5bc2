// Package demo shows the product on a throwaway server: an outbox is polled,
// the exporter finds the waste, and a partial index fixes it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pgflatline/pgflatline/internal/config"
	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/pgserver"
	"github.com/pgflatline/pgflatline/internal/spans"
	"github.com/pgflatline/pgflatline/internal/web"
	"github.com/pgflatline/pgflatline/tracing"
)

// Options say where the demo talks and listens.
type Options struct {
	Out      io.Writer
	Listener net.Listener
	// Program is how a shell runs pgflatline.
	Program string
	// Manual has docs/.
	Manual fs.FS
	// Keyboard, if not nil, holds the fix back until a line is typed, and keeps the exporter serving until ctx ends.
	Keyboard io.Reader
}

// ErrInterrupted means that ctx ended before the story did.
var ErrInterrupted = errors.New("interrupted")

// Run runs the demo, and removes everything that it made.
func Run(ctx context.Context, options Options) (err error) {
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = ErrInterrupted
		}
	}()
	n := &narrator{out: options.Out}
	n.step("Starting a throwaway PostgreSQL")
	binDir, err := pgserver.Find()
	if err != nil {
		return err
	}
	server, err := pgserver.Start(ctx, pgserver.Options{BinDir: binDir})
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, server.Close()); err == nil {
			fmt.Fprintln(options.Out, "\nThe server and its files are gone.")
		}
	}()

	n.step("Loading an outbox: %s published rows, %s topics", human.Number(rows), human.Number(topics))
	shop, err := openShop(ctx, server, func(loaded int) { n.progress(loaded, rows) })
	if err != nil {
		return err
	}
	return runShop(ctx, shop, n, options)
}

// runShop tells the story while the poller and the exporter run. If either fails, the story ends.
func runShop(parent context.Context, shop *shop, n *narrator, options Options) error {
	watching := monitor.DefaultOptions()
	watching.Credentials.DSN, watching.MinInterval, watching.Window = shop.monitorDSN, 0, findingWindow
	watching.MeasureQueues = true
	// The page's command must work as pasted, and may not hold the password.
	watching.Credentials.PasswordFile = shop.passwordFile
	watching.Command = monitor.CommandOptions{Program: options.Program, DiagnoseFlags: " --window=" + findingWindow.String()}
	servers := fleet.Fleet{Sampled: true}
	if err := servers.Replace([]config.Target{{Options: watching}}); err != nil {
		return err
	}
	defer servers.Close()

	ctx, fail := context.WithCancelCause(parent)
	var running sync.WaitGroup
	defer running.Wait()
	defer fail(nil)

	ranker := spans.New(spans.Options{Limit: spans.DefaultLimit, QueryText: true})
	processor := tracing.NewProcessor(func(s *spans.ProcessorSettings) { s.Ranker = ranker })
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(processor),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "outbox-relay"))))
	site := web.Site{Servers: &servers, Spans: ranker, Manual: options.Manual}

	s := &story{narrator: n, keyboard: options.Keyboard, shop: shop, ranker: ranker, url: "http://" + reachable(options.Listener.Addr())}
	running.Go(func() { fail(poll(ctx, shop.relayDSN, provider)) })
	running.Go(func() {
		fail(web.Serve(ctx, site.Handler(), watching.Logger, func(h *http.Server) error { return h.Serve(options.Listener) }))
	})

	if err := s.tell(ctx); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	if options.Keyboard != nil {
		fmt.Fprintf(options.Out, "\nThe page at %s/ shows the drop. Ctrl-C stops the demo and cleans up.\n", s.url)
		if <-ctx.Done(); parent.Err() == nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// reachable turns a listener on every interface into an address to connect to.
func reachable(address net.Addr) string {
	if tcp, ok := address.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return address.String()
}
