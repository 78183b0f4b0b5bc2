package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/alecthomas/units"
	"github.com/prometheus/common/model"
	"github.com/prometheus/common/promslog"
)

// kingpin does not say which flag a bad value belongs to, so these values do.

type setter func(string) error

func (s setter) Set(text string) error { return s(text) }
func (setter) String() string          { return "" }

func named(flag string, set setter) setter {
	return func(text string) error {
		if err := set(text); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		return nil
	}
}

func parsedFlag[T any](cmd *kingpin.CmdClause, name, help, preset, expected string, target *T, parse func(string) (T, error)) {
	cmd.Flag(name, help).Default(preset).SetValue(setter(func(text string) (err error) {
		if *target, err = parse(text); err != nil {
			return fmt.Errorf("--%s: %q is not %s", name, text, expected)
		}
		return nil
	}))
}

func sizeFlag(cmd *kingpin.CmdClause, name, help, preset string, target *int64) {
	parsedFlag(cmd, name, help, preset, "a size such as 500MB or 2GB", target, func(text string) (int64, error) {
		size, err := units.ParseBase2Bytes(text)
		return int64(size), err
	})
}

// goDurationFlag takes its default from what target holds.
func goDurationFlag(cmd *kingpin.CmdClause, name, help string, target *time.Duration) {
	parsedFlag(cmd, name, help, target.String(), "a duration such as 30s or 5m", target, time.ParseDuration)
}

type repeatable struct{ setter }

func (repeatable) IsCumulative() bool { return true }

// numberFlag takes its default from what target holds.
func numberFlag(cmd *kingpin.CmdClause, name, help string, target *float64) {
	parsedFlag(cmd, name, help, fmt.Sprint(*target), "a number", target, func(text string) (float64, error) {
		return strconv.ParseFloat(text, 64)
	})
}

// promDurationFlag reads a duration as Prometheus writes one, and takes its default from what target holds.
func promDurationFlag(cmd *kingpin.CmdClause, name, help string, target *time.Duration) {
	parsedFlag(cmd, name, help, model.Duration(*target).String(), "a Prometheus duration such as 30s, 5m or 1h30m", target,
		func(text string) (time.Duration, error) {
			d, err := model.ParseDuration(text)
			return time.Duration(d), err
		})
}

func logFlags(cmd *kingpin.CmdClause) func(io.Writer) *slog.Logger {
	config := &promslog.Config{Level: promslog.NewLevel(), Format: promslog.NewFormat()}
	cmd.Flag("log.level", "Log this and above: debug, info, warn or error.").Default("info").SetValue(named("log.level", config.Level.Set))
	cmd.Flag("log.format", "logfmt or json.").Default("logfmt").SetValue(named("log.format", config.Format.Set))
	return func(w io.Writer) *slog.Logger {
		config.Writer = w
		return promslog.New(config)
	}
}

// intFlag takes its default from what target holds.
func intFlag(cmd *kingpin.CmdClause, name, help string, target *int) {
	parsedFlag(cmd, name, help, strconv.Itoa(*target), "a whole number", target, strconv.Atoi)
}
