package monitor

import (
	"errors"
	"log/slog"
	"regexp"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A problemLog logs a problem when it appears, changes or ends, not at every scrape.
type problemLog struct {
	logger *slog.Logger
	open   map[problemKey]string
}

// A problemKey is what can have a problem, such as the source "statements".
type problemKey struct{ kind, name string }

// Ports and counts differ from one failure to the next of the same problem.
var digits = regexp.MustCompile(`\d+`)

func (l *problemLog) report(snapshot *Snapshot) {
	open := map[problemKey]string{}
	note := func(key problemKey, message, problem string, details ...any) {
		open[key] = digits.ReplaceAllString(problem, "")
		if before, known := l.open[key]; !known || before != open[key] {
			l.logger.Warn(message, append([]any{key.kind, key.name, "err", sqltext.Printable(problem)}, details...)...)
		}
	}
	for _, source := range snapshot.Sources {
		switch {
		case source.Err == nil || errors.Is(source.Err, errNoStatements) || source.Name == SourceRelations:
		case source.Name == SourceServer:
			note(problemKey{"source", source.Name}, "The server is unreachable", source.Err.Error())
		default:
			note(problemKey{"source", source.Name}, "A source failed", source.Err.Error())
		}
	}
	for _, database := range snapshot.Databases {
		if database.Err != nil {
			note(problemKey{"database", sqltext.Printable(database.Name)}, "A database's tables and indexes cannot be read", database.Err.Error())
		}
	}
	for _, condition := range snapshot.Blind {
		key := problemKey{"reason", string(condition.Reason)}
		if _, logged := open[key]; !logged && condition.Reason != detect.Unreachable && condition.Reason != detect.StatementsUnreadable {
			note(key, "Findings could be missed", condition.Problem, "next", "run pgflatline check")
		}
	}
	for key, problem := range l.open {
		switch _, still := open[key]; {
		case still:
		case snapshot.Up():
			l.logger.Info("Recovered", key.kind, key.name)
		default:
			open[key] = problem // unknown while the server is down
		}
	}
	l.open = open
	l.logger.Debug("Collected", "up", snapshot.Up(), "tables", len(snapshot.Tables), "indexes", len(snapshot.Indexes))
}
