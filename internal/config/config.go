// Package config reads the file that names the servers to watch, the file of accepted findings, and the queues file.
package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"al.essio.dev/pkg/shellescape"
	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// formatVersion is what the optional key "version" must be.
	formatVersion = 1
	maxFileBytes  = 4 << 20
)

// A Target is one named server.
type Target struct {
	Name string
	// Labels are handed to Prometheus's service discovery.
	Labels  map[string]string
	Options monitor.Options
}

var (
	targetName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.:-]*$`)
	labelName  = regexp.MustCompile(`^_?[a-zA-Z][a-zA-Z0-9_]*$`)
)

// Load reads the file. What a target does not set comes from defaults.
func Load(path string, defaults monitor.Options) ([]Target, error) {
	content, err := readFile(path, "config file", maxFileBytes)
	if err != nil {
		return nil, err
	}
	targets, err := parse(content, path, defaults)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return targets, nil
}

func parse(content []byte, path string, defaults monitor.Options) ([]Target, error) {
	root, err := onlyDocument(content, "targets")
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, errors.New("the file is empty: it needs a list of targets")
	}

	var targets []Target
	listed := false
	err = readMapping(root, "the file", fields{
		"version": func(node *yaml.Node) error {
			// Templates and JSON writers quote it.
			if version := 0; resolve(node).Value != strconv.Itoa(formatVersion) && (node.Decode(&version) != nil || version != formatVersion) {
				return errorAt(node, "this release reads version %d of the format", formatVersion)
			}
			return nil
		},
		"targets": func(node *yaml.Node) error {
			listed = true
			return readList(node, "targets", func(node *yaml.Node) error {
				target, err := readTarget(node, path, defaults)
				if err == nil && slices.ContainsFunc(targets, func(t Target) bool { return t.Name == target.Name }) {
					err = errorAt(node, "a second target named %q", target.Name)
				}
				targets = append(targets, target)
				return err
			})
		},
	})
	if err == nil && !listed {
		err = errorAt(root.Content[0], "targets is missing")
	}
	if err != nil {
		return nil, err
	}
	return targets, nil
}

func readTarget(node *yaml.Node, path string, defaults monitor.Options) (Target, error) {
	t, dir := Target{Options: defaults}, filepath.Dir(path)
	o := &t.Options
	// Each target has a pointer of its own, since a reload may give it other queues than the rest.
	if o.Queues = new(atomic.Pointer[[]queue.Declaration]); defaults.Queues != nil {
		o.Queues.Store(defaults.Queues.Load())
	}
	o.Credentials = postgres.Credentials{CommandDir: dir}
	dsnNode := node
	err := readMapping(node, "a target", fields{
		"name": text("name", &t.Name),
		"dsn": func(node *yaml.Node) error {
			dsnNode = node
			return text("dsn", &o.Credentials.DSN)(node)
		},
		"password_file":    text("password_file", &o.Credentials.PasswordFile),
		"password_command": command("password_command", &o.Credentials.PasswordCommand),
		"labels":           func(node *yaml.Node) (err error) { t.Labels, err = readLabels(node); return err },
		"databases":        filter("databases", &o.Filters.Databases),
		"schemas":          filter("schemas", &o.Filters.Schemas),
		"roles":            filter("roles", &o.Filters.Roles),
		"query_text":       boolean("query_text", &o.QueryText),
		"advice":           boolean("advice", &o.Advice),
		"queues":           targetQueues(path, o.Queues),
		"measure_queues":   boolean("measure_queues", &o.MeasureQueues),
		"stall_after": scalar("stall_after", "a duration of 1s or more, such as 5m", func(value string) bool {
			var err error
			o.StallAfter, err = time.ParseDuration(value)
			return err == nil && o.StallAfter >= time.Second
		}),
		"limits": func(node *yaml.Node) error {
			return readMapping(node, "limits", fields{
				"statements": count("statements", &o.Limits.Statements),
				"indexes":    count("indexes", &o.Limits.Indexes),
				"tables":     count("tables", &o.Limits.Tables),
				"queues":     count("queues", &o.Limits.Queues),
			})
		},
	})
	switch {
	case err != nil:
		return t, err
	case !targetName.MatchString(t.Name):
		return t, errorAt(node, "a target needs a name, made of letters, digits and _ . : -")
	case strings.TrimSpace(o.Credentials.DSN) == "":
		return t, errorAt(node, "target %q needs a dsn", t.Name)
	}
	if file := &o.Credentials.PasswordFile; *file != "" && !filepath.IsAbs(*file) {
		*file = filepath.Join(dir, *file)
	}
	if err := o.Credentials.Validate(); err != nil {
		return t, errorAt(dsnNode, "target %q: %w", t.Name, err)
	}
	return t, nil
}

// command takes one line, or a list of arguments.
func command(name string, line *string) field {
	return func(node *yaml.Node) error {
		if resolve(node).Kind != yaml.SequenceNode {
			return text(name, line)(node)
		}
		var args []string
		err := readList(node, name, func(node *yaml.Node) error {
			args = append(args, "")
			return text("an argument", &args[len(args)-1])(node)
		})
		if err == nil && len(args) == 0 {
			return errorAt(node, "%s is an empty list", name)
		}
		*line = shellescape.QuoteCommand(args)
		return err
	}
}

func readLabels(node *yaml.Node) (map[string]string, error) {
	entries, err := entriesOf(node, "labels")
	labels := map[string]string{}
	for _, e := range entries {
		switch {
		case !labelName.MatchString(e.key):
			return nil, errorAt(e.value, "a label's name is made of letters, digits and _, and starts with a letter")
		case metrics.UseOf(e.key).Exported():
			return nil, errorAt(e.value, "label %q is one of pgflatline's own: choose another name", e.key)
		}
		var value string
		if err := text("label "+e.key, &value)(e.value); err != nil {
			return nil, err
		}
		labels[e.key] = sqltext.Printable(value)
	}
	return labels, err
}

func filter(name string, f *monitor.Filter) field {
	patterns := func(name string, target *[]*regexp.Regexp) field {
		return func(node *yaml.Node) error {
			*target = nil
			return readList(node, name, func(node *yaml.Node) error {
				var expression string
				if err := text("a pattern", &expression)(node); err != nil {
					return err
				}
				pattern, err := monitor.Pattern(expression)
				if err != nil {
					return errorAt(node, "%w", err)
				}
				*target = append(*target, pattern)
				return nil
			})
		}
	}
	return func(node *yaml.Node) error {
		return readMapping(node, name, fields{"include": patterns("include", &f.Include), "exclude": patterns("exclude", &f.Exclude)})
	}
}
