package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/check"
	"github.com/pgflatline/pgflatline/internal/fleet"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
)

func checkCommand(app *kingpin.Application) command {
	cmd := app.Command("check", "Say what in the set-up is missing, and how to fix it. Exits 0 if ready, 1 if not, 2 on an error.")
	flags := newServerFlags(cmd).withTarget(cmd).withFilters(cmd)
	flags.options.MinInterval = 0
	show := formatFlag(cmd)

	return command{cmd, func(ctx context.Context, out streams) error {
		targets, err := flags.targets()
		if err != nil {
			return err
		}
		if len(targets) == 0 {
			return errors.New("the config file has no targets")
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
				snapshot := member.Monitor.Collect(ctx)
				for ctx.Err() == nil && awaitsPassword(snapshot) {
					snapshot = member.Monitor.Collect(ctx)
				}
				if snapshot.Up() { // only a second reading shows whether the counters move
					snapshot = member.Monitor.Collect(ctx)
				}
				result.Servers[i] = check.Assess(member.Name, snapshot)
			})
		}
		checking.Wait()
		reachable, ready := result.All(func(s check.Server) bool { return s.Reachable }), result.All(func(s check.Server) bool { return s.Ready })
		return outcome(errors.Join(ctx.Err(), show(out.stdout, result)), reachable && !ready, !reachable)
	}}
}

// awaitsPassword is true if the password command outlasted a collection.
func awaitsPassword(snapshot *monitor.Snapshot) bool {
	server, _ := snapshot.Source(monitor.SourceServer)
	return errors.Is(server.Err, postgres.ErrPasswordPending)
}
