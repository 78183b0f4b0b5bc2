package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/demo"
)

func demoCommand(app *kingpin.Application, manual fs.FS) command {
	cmd := app.Command("demo", "Find and fix a wasteful poll on a throwaway PostgreSQL server.")
	once := cmd.Flag("once", "Exit when the demo ends. This is the default when the output is not a terminal.").Bool()
	address := cmd.Flag("web.listen-address", "Where to listen. By default on loopback, at port "+defaultPort+" if that is free.").String()

	return command{cmd, func(ctx context.Context, out streams) error {
		// A closed terminal or pipe must not skip the clean-up.
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		listener, err := listenForDemo(*address)
		if err != nil {
			return err
		}
		defer listener.Close()
		options := demo.Options{Out: out.stdout, Listener: listener, Program: programName(), Manual: manual}
		if !*once && isTerminal(out.stdout) {
			options.Keyboard = out.stdin
		}
		err = demo.Run(ctx, options)
		if errors.Is(err, demo.ErrInterrupted) {
			fmt.Fprintln(out.stderr, "\nStopped, and cleaned up.")
			return nil
		}
		return err
	}}
}

func listenForDemo(address string) (net.Listener, error) {
	if address != "" {
		return net.Listen("tcp", address)
	}
	if listener, err := net.Listen("tcp", "127.0.0.1:"+defaultPort); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}
