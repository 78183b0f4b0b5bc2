package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/check"
	"github.com/pgflatline/pgflatline/internal/depth"
	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

func checkCommand(app *kingpin.Application) command {
	cmd := app.Command("check", "Say what in the set-up is missing, and how to fix it. Exits 0 if ready, 1 if not, 2 on an error.")
	flags := newServerFlags(cmd).withTarget(cmd).withQueuesFile(cmd).withMeasureQueues(cmd).withFilters(cmd)
	window := 10 * time.Second
	goDurationFlag(cmd, "window", "With --queues.measure, how long to watch for queues.", &window)
	flags.options.MinInterval = 0
	show := formatFlag(cmd)

	return command{cmd, func(ctx context.Context, out streams) error {
		if window < time.Second {
			return fmt.Errorf("--window is %s: it must be 1s or more", window)
		}
		targets, err := flags.targets()
		if err != nil {
			return err
		}
		if len(targets) == 0 {
			return errors.New("the config file has no targets")
		}
		// The monitors must not start to read rows.
		measured := map[string]bool{}
		for i := range targets {
			measured[targets[i].Name], targets[i].Options.MeasureQueues = targets[i].Options.MeasureQueues, false
		}
		var servers fleet.Fleet
		defer servers.Close()
		if err := servers.Replace(targets); err != nil {
			return err
		}
		result := check.Report{Servers: make([]check.Server, len(targets))}
		var checking sync.WaitGroup
		for i, member := range servers.Members() {
			checking.Go(func() {
				// This comes first, since it has connections of its own.
				var watched *monitor.Snapshot
				var watchErr error
				if measured[member.Name] {
					watched, watchErr = live.WatchQueues(ctx, live.Options{Server: member.Monitor.Options(), Window: window, Progress: func(string) {}})
				}
				snapshot := member.Monitor.Collect(ctx)
				// On a busy machine a collection can end just after its deadline, and only then say what it waited for.
				for late := 0; ctx.Err() == nil && (failedWith(snapshot, postgres.ErrPasswordPending) || (late < 2 && failedWith(snapshot, monitor.ErrStillRunning))); {
					if failedWith(snapshot, monitor.ErrStillRunning) {
						late++
					}
					snapshot = member.Monitor.Collect(ctx)
				}
				if snapshot.Up() { // only a second reading shows whether the counters move
					snapshot = member.Monitor.Collect(ctx)
				}
				result.Servers[i] = check.Assess(member.Name, snapshot)
				if measured[member.Name] && snapshot.Up() {
					var needs []depth.Need
					if watchErr == nil {
						needs = depth.Needs(ctx, member.Monitor, watched.Queues)
					}
					result.Servers[i].AssessQueues(needs, watchErr)
				}
			})
		}
		checking.Wait()
		reachable, ready := result.All(func(s check.Server) bool { return s.Reachable }), result.All(func(s check.Server) bool { return s.Ready })
		return outcome(errors.Join(ctx.Err(), show(out.stdout, result)), reachable && !ready, !reachable)
	}}
}

func failedWith(snapshot *monitor.Snapshot, reason error) bool {
	server, _ := snapshot.Source(monitor.SourceServer)
	return errors.Is(server.Err, reason)
}
