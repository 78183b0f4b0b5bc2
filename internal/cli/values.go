package cli

import (
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/alecthomas/units"
)

// kingpin does not say which flag a bad value belongs to, so these values do.

type setter func(string) error

func (s setter) Set(text string) error { return s(text) }
func (setter) String() string          { return "" }

func named(flag string, value kingpin.Value) kingpin.Value {
	return setter(func(text string) error {
		if err := value.Set(text); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		return nil
	})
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
