package cli

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/web"
)

// A reloader keeps a fleet in step with the config file, the accept file and the queues files.
type reloader struct {
	flags     *serverFlags
	servers   *fleet.Fleet
	logger    *slog.Logger
	succeeded prometheus.Gauge
	// failure is nil unless the last load failed.
	failure atomic.Pointer[error]
}

func newReloader(flags *serverFlags, servers *fleet.Fleet, logger *slog.Logger) *reloader {
	succeeded := prometheus.NewGauge(prometheus.GaugeOpts{Name: metrics.Reload.Name, Help: metrics.Reload.Help})
	return &reloader{flags: flags, servers: servers, logger: logger, succeeded: succeeded}
}

func (r *reloader) load() error {
	accepted, acceptErr := r.flags.accepted()
	targets, err := r.flags.targets()
	if err = errors.Join(err, acceptErr); err == nil {
		err = r.servers.Replace(targets)
	}
	if err != nil {
		r.succeeded.Set(0)
		r.failure.Store(&err)
		return err
	}
	r.flags.options.Accepted.Store(&accepted)
	r.succeeded.Set(1)
	r.failure.Store(nil)
	return nil
}

// files tells the status page how to accept a finding, and whether the last reload failed.
func (r *reloader) files() web.Files {
	files := web.Files{Accept: r.flags.acceptFile, PID: os.Getpid()}
	if path, err := filepath.Abs(files.Accept); files.Accept != "" && err == nil {
		files.Accept = path
	}
	if failure := r.failure.Load(); failure != nil {
		files.ReloadError = *failure
	}
	return files
}

// watchSignal reloads on every SIGHUP until stop is called.
func (r *reloader) watchSignal() (stop func()) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	var watching sync.WaitGroup
	watching.Go(func() {
		for range hangUps {
			if err := r.load(); err != nil {
				r.logger.Error("Not reloaded: the running configuration stays", "err", err)
			} else {
				r.logger.Info("Reloaded", "servers", len(r.servers.Members()))
			}
		}
	})
	return func() {
		signal.Stop(hangUps)
		close(hangUps)
		watching.Wait()
	}
}
