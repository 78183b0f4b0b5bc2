package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/alecthomas/kingpin/v2"
)

var (
	// dsnLike also matches a mistyped DSN, and a piece of one that had no quotes.
	dsnLike = regexp.MustCompile(`(?i)://|postgres\S*:/|(password|passwd|pwd)\s*=|(^|[\s'"])((host|port|user|dbname)\s*=|[\w.%-]+:\S+@)`)
	// dsnWithPassword is for freeFormFlags, whose values may well be a URL or NAME=VALUE.
	dsnWithPassword = regexp.MustCompile(`(?is)postgres[\w+]*://.*(:.*@|password=)|` +
		`\b(host|server|port|user|dbname)\s*=.*[\s;](ssl)?(password|pwd)\s*=|password\s*=.*[\s;](host|server|port|user|dbname)\s*=`)
	freeFormFlags = regexp.MustCompile(`^(param|column|selector|resource\.label|exporter|.*-url)$`)
)

func strayDSN(where string) error {
	return fmt.Errorf("%s looks like a DSN or part of one: give it as --dsn='…', in quotes", where)
}

// refuseStrayDSN runs before any command, so that no error, report or log can quote a DSN as a file's name or a flag's value.
func refuseStrayDSN(parsed *kingpin.ParseContext) error {
	for _, element := range parsed.Elements {
		if element.Value == nil {
			continue
		}
		where, value, pattern := "an argument", *element.Value, dsnLike
		if flag, ok := element.Clause.(*kingpin.FlagClause); ok {
			name := flag.Model().Name
			switch where = "the value of --" + name; {
			case name == "dsn" || name == "prove.dsn":
				continue
			case strings.HasSuffix(name, "password-command"): // its arguments are never shown, and may need a DSN
				value, _, _ = strings.Cut(strings.TrimSpace(value), " ")
			case freeFormFlags.MatchString(name):
				pattern = dsnWithPassword
			}
		}
		if pattern.MatchString(value) {
			return strayDSN(where)
		}
	}
	return nil
}
