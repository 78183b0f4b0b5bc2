package cli

import (
	"io"
	"log/slog"
	"strconv"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
)

func logFlags(cmd *kingpin.CmdClause) func(io.Writer) *slog.Logger {
	config := &promslog.Config{Level: promslog.NewLevel(), Format: promslog.NewFormat()}
	cmd.Flag("log.level", "Log this and above: debug, info, warn or error.").Default("info").SetValue(named("log.level", config.Level))
	cmd.Flag("log.format", "logfmt or json.").Default("logfmt").SetValue(named("log.format", config.Format))
	return func(w io.Writer) *slog.Logger {
		config.Writer = w
		return promslog.New(config)
	}
}

func limitFlag(cmd *kingpin.CmdClause, what string, limit *int) {
	intFlag(cmd, what+".limit", "The most "+what+" to export; 0 is no limit.", limit)
}

// intFlag takes its default from what target holds.
func intFlag(cmd *kingpin.CmdClause, name, help string, target *int) {
	parsedFlag(cmd, name, help, strconv.Itoa(*target), "a whole number", target, strconv.Atoi)
}
