package monitor

import (
	"errors"
	"log/slog"
	"regexp"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A changeLog logs a problem when it appears, changes or ends, not at every scrape.
type changeLog struct {
	logger *slog.Logger
	open   map[subject]string
}

// A subject is what can have a problem, such as the source "statements".
type subject struct{ kind, name string }

// Ports and counts differ from one failure to the next of the same problem.
var digits = regexp.MustCompile(`\d+`)

func (l *changeLog) report(snapshot *Snapshot) {
	open := map[subject]string{}
	note := func(about subject, message, problem string, details ...any) {
		open[about] = digits.ReplaceAllString(problem, "")
		if before, known := l.open[about]; !known || before != open[about] {
			l.logger.Warn(message, append([]any{about.kind, about.name, "err", sqltext.Printable(problem)}, details...)...)
		}
	}
	for _, source := range snapshot.Sources {
		switch {
		case source.Err == nil || errors.Is(source.Err, errNoStatements) || source.Name == SourceRelations:
		case source.Name == SourceServer:
			note(subject{"source", source.Name}, "The server is unreachable", source.Err.Error())
		default:
			note(subject{"source", source.Name}, "A source failed", source.Err.Error())
		}
	}
	for _, database := range snapshot.Databases {
		if database.Err != nil {
			note(subject{"database", sqltext.Printable(database.Name)}, "A database's tables and indexes cannot be read", database.Err.Error())
		}
	}
	for _, condition := range snapshot.Blind {
		about := subject{"reason", string(condition.Reason)}
		if _, noted := open[about]; !noted && condition.Reason != detect.Unreachable && condition.Reason != detect.StatementsUnreadable {
			note(about, "Findings could be missed", condition.Problem, "next", "run pgflatline check")
		}
	}
	for about, problem := range l.open {
		switch _, still := open[about]; {
		case still:
		case snapshot.Up():
			l.logger.Info("Recovered", about.kind, about.name)
		default:
			open[about] = problem // unknown while the server is down
		}
	}
	l.open = open
	l.logger.Debug("Collected", "up", snapshot.Up(), "tables", len(snapshot.Tables), "indexes", len(snapshot.Indexes))
}
