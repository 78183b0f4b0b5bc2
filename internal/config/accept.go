package config

import (
	"fmt"
	"math"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const maxAcceptBytes = 1 << 20

// LoadAccepted reads the file of accepted findings. An empty file accepts none.
func LoadAccepted(path string) ([]detect.Acceptance, error) {
	content, err := readFile(path, "accept file", maxAcceptBytes)
	if err != nil {
		return nil, err
	}
	entries, err := parseAccepted(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

func parseAccepted(content []byte) (entries []detect.Acceptance, err error) {
	root, err := onlyDocument(withoutTrailingBlanks(content), "entries")
	if root == nil {
		return nil, err
	}
	err = readList(root, "the file", func(node *yaml.Node) error {
		entry, err := readAcceptance(node)
		entries = append(entries, entry)
		return err
	})
	return entries, err
}

// withoutTrailingBlanks keeps the line numbers. YAML refuses a line that has only a tab.
func withoutTrailingBlanks(content []byte) []byte {
	lines := strings.Split(string(content), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	return []byte(strings.Join(lines, "\n"))
}

func readAcceptance(node *yaml.Node) (a detect.Acceptance, err error) {
	err = readMapping(node, "an entry", fields{
		"fingerprint": scalar("fingerprint", "16 hexadecimal digits, as a report prints them", func(value string) (ok bool) {
			a.Fingerprint, ok = sqltext.ParseFingerprint(value)
			return ok
		}),
		"table": words("table", &a.Table), "target": words("target", &a.Target),
		"database": words("database", &a.Database), "reason": words("reason", &a.Reason),
		"expires": scalar("expires", "a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z", func(value string) bool {
			var err error
			if a.Expires, err = time.Parse(time.DateOnly, value); err != nil {
				a.Expires, err = time.Parse(time.RFC3339, value)
			}
			return err == nil && !a.Expires.IsZero()
		}),
		"max_pages_per_second": ceiling("max_pages_per_second", "leave it out for no ceiling", &a.MaxPagesPerSecond),
		"max_pages_per_call":   ceiling("max_pages_per_call", "leave it out unless the entry is for rehearse", &a.MaxPagesPerCall),
	})
	switch {
	case err != nil:
	case a.Fingerprint == 0 && a.Table == "":
		err = errorAt(node, "an entry needs a fingerprint or a table")
	case a.Reason == "":
		err = errorAt(node, "an entry needs a reason")
	}
	return a, err
}

func ceiling(name, hint string, target *float64) field {
	return func(node *yaml.Node) error {
		if node.Decode(target) != nil || !(*target > 0) || math.IsInf(*target, 0) {
			return errorAt(node, "%s must be a number above 0; %s", name, hint)
		}
		return nil
	}
}

// scalar reads a value that parse must accept.
func scalar(name, want string, parse func(string) bool) field {
	return func(node *yaml.Node) error {
		if isNull(node) || resolve(node).Kind != yaml.ScalarNode || !parse(resolve(node).Value) {
			return errorAt(node, "%s must be %s", name, want)
		}
		return nil
	}
}

// words refuses an empty value, which would match every finding.
func words(name string, target *string) field {
	return scalar(name, "text that is not empty", func(value string) bool {
		*target = value
		return strings.TrimSpace(value) != ""
	})
}
