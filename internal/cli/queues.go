package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/report"
)

const stallAfterHelp = "How long rows must arrive, with nothing to take them, for a queue to be stalled."

func queuesCommand(app *kingpin.Application) command {
	cmd := app.Command("queues", "Watch a live server, then list its queues. Exits 0 if none is stalled or late, 1 if one is, 2 on an error or if it cannot see.")
	flags := newServerFlags(cmd).withTarget(cmd).withAcceptFile(cmd).withQueuesFile(cmd).withMeasureQueues(cmd)
	options := live.Options{Window: time.Minute}
	goDurationFlag(cmd, "window", "How long to watch.", &options.Window)
	fitStallAfter := flags.oneOffStallAfter(cmd)
	show := formatFlag(cmd)
	flags.withFilters(cmd)

	return command{cmd, func(ctx context.Context, out streams) (err error) {
		if options.Window < time.Second {
			return fmt.Errorf("--window is %s: it must be 1s or more", options.Window)
		}
		fitStallAfter(options.Window)
		accepted, acceptErr := flags.accepted()
		options.Server, err = flags.single()
		if err = errors.Join(err, acceptErr); err != nil {
			return err
		}
		flags.options.Accepted.Store(&accepted)
		options.Progress = out.progress
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		snapshot, err := live.WatchQueues(ctx, options)
		if err = unlessInterrupted(ctx, err); err != nil {
			return err
		}
		list := &report.QueueList{WindowSeconds: options.Window.Seconds()}
		list.Add(options.Server.Target, snapshot)
		return outcome(show(out.stdout, list), list.NeedsAttention(), list.MayMiss())
	}}
}

func (f *serverFlags) withMeasureQueues(cmd *kingpin.CmdClause) *serverFlags {
	cmd.Flag("queues.measure", "Read each queue's depth and age from its table. With this flag, check prints the grants that it needs.").BoolVar(&f.options.MeasureQueues)
	return f
}

// oneOffStallAfter returns a function that fits the default to the window, since a command can speak only of what it watched.
func (f *serverFlags) oneOffStallAfter(cmd *kingpin.CmdClause) func(window time.Duration) {
	var given bool
	cmd.Flag("queues.stall-after", stallAfterHelp+" The default is --window, or 5m if that is less. If it is longer than --window, a queue with no polls is watched until it has passed.").
		PlaceHolder("DURATION").IsSetByUser(&given).SetValue(setter(func(text string) (err error) {
		if f.options.StallAfter, err = time.ParseDuration(text); err != nil {
			return fmt.Errorf("--queues.stall-after: %q is not a duration such as 30s or 5m", text)
		}
		return nil
	}))
	return func(window time.Duration) {
		if !given {
			f.options.StallAfter = min(f.options.StallAfter, window)
		}
	}
}
