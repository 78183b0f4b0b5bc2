package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// An alias can repeat an expression, so the count is limited as well as the size.
const maxQueuesBytes, maxQueues, maxLanes, maxExpressionBytes = 1 << 20, 2000, 8, 2048

var tableName = regexp.MustCompile(`^(?:([^."]+|"[^"]+")\.)?([^."]+|"[^"]+")$`)

// LoadQueues reads a queues file. An empty file declares none.
func LoadQueues(path string) ([]queue.Declaration, error) {
	content, err := readFile(path, "queues file", maxQueuesBytes)
	if err != nil {
		return nil, err
	}
	declarations, err := parseQueues(content, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return declarations, nil
}

func parseQueues(content []byte, path string) ([]queue.Declaration, error) {
	root, err := onlyDocument(withoutTrailingBlanks(content), "queues")
	if root == nil {
		return nil, err
	}
	return readQueues(root, "the file", path)
}

// targetQueues takes a list of queues, or the path of a queues file.
func targetQueues(configPath string, target *atomic.Pointer[[]queue.Declaration]) field {
	return func(node *yaml.Node) (err error) {
		var declarations []queue.Declaration
		if path := resolve(node).Value; resolve(node).ShortTag() == "!!str" {
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(configPath), path)
			}
			if declarations, err = LoadQueues(path); err != nil {
				return errorAt(node, "%w", err)
			}
		} else {
			declarations, err = readQueues(node, "queues", configPath)
		}
		target.Store(&declarations)
		return err
	}
}

func readQueues(list *yaml.Node, what, path string) (declarations []queue.Declaration, err error) {
	if len(resolve(list).Content) > maxQueues {
		return nil, errorAt(list, "more than the limit of %d queues", maxQueues)
	}
	err = readList(list, what, func(node *yaml.Node) error {
		d, err := readDeclaration(node, path)
		if err == nil && slices.ContainsFunc(declarations, func(o queue.Declaration) bool { return o.Table == d.Table && o.Database == d.Database }) {
			err = errorAt(node, "a second entry for %s", d.Table)
		}
		declarations = append(declarations, d)
		return err
	})
	return declarations, err
}

func readDeclaration(node *yaml.Node, path string) (d queue.Declaration, err error) {
	// expression also takes a word that stands for one.
	expression := func(name string, target *queue.Expression, word ...string) field {
		return func(node *yaml.Node) error {
			target.At = fmt.Sprintf("%s: line %d: %s", path, node.Line, name)
			err := words(name, &target.SQL)(node)
			switch target.SQL = strings.TrimSpace(target.SQL); {
			case err != nil || slices.Contains(word, target.SQL):
				return err
			case len(target.SQL) > maxExpressionBytes:
				return errorAt(node, "%s is longer than the limit of %d bytes", name, maxExpressionBytes)
			}
			if err := query.CheckDeclared(target.SQL); err != nil {
				return errorAt(node, "%s: %w", name, err)
			}
			return nil
		}
	}
	lane := func(node *yaml.Node) error {
		if d.Lanes = append(d.Lanes, queue.Expression{}); len(d.Lanes) > maxLanes {
			return errorAt(node, "more than the limit of %d lanes", maxLanes)
		}
		return expression("lane", &d.Lanes[len(d.Lanes)-1])(node)
	}
	isQueue := true
	err = readMapping(node, "a queue", fields{
		"table": scalar("table", "a name, or schema.name", func(value string) bool {
			parts := tableName.FindStringSubmatch(value)
			if parts != nil {
				d.Table = sqltext.Name{Schema: strings.Trim(parts[1], `"`), Name: strings.Trim(parts[2], `"`)}
			}
			return parts != nil
		}),
		"database": words("database", &d.Database),
		"queue":    boolean("queue", &isQueue),
		"waiting":  expression("waiting", &d.Waiting, queue.EveryRow),
		"finished": expression("finished", &d.Finished, queue.Deleted),
		"due":      expression("due", &d.Due),
		"lane": func(node *yaml.Node) error {
			if resolve(node).Kind != yaml.SequenceNode {
				return lane(node)
			}
			d.Lanes = []queue.Expression{}
			return readList(node, "lane", lane)
		},
		"max_age": scalar("max_age", "a duration above 0, such as 90s, 10m or 2d", func(value string) bool {
			age, err := model.ParseDuration(value)
			d.MaxAge = time.Duration(age)
			return err == nil && age > 0
		}),
		"backlogs": func(node *yaml.Node) error {
			d.Backlogs = []queue.Backlog{}
			return readList(node, "backlogs", scalar("a backlog", "future, other_lane or due", func(value string) bool {
				d.Backlogs = append(d.Backlogs, queue.Backlog(value))
				return slices.Contains(queue.Backlogs, queue.Backlog(value))
			}))
		},
	})
	switch d.NotQueue = !isQueue; {
	case err != nil:
	case d.Table.Name == "":
		err = errorAt(node, "a queue needs a table")
	case d.NotQueue && (d.Waiting.SQL+d.Finished.SQL+d.Due.SQL != "" || d.Lanes != nil || d.MaxAge != 0 || d.Backlogs != nil):
		err = errorAt(node, "queue: false goes only with table and database")
	}
	return d, err
}
