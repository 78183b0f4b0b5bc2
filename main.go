// Command pgflatline finds the PostgreSQL query that returns nothing while touching many pages.
package main

import (
	"context"
	"embed"
	"os"
	"os/signal"
	"syscall"

	"github.com/pgflatline/pgflatline/internal/cli"
)

//go:embed docs
var manual embed.FS

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, os.Args[1:], manual, os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
