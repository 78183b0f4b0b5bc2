package collector

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
)

type settings struct {
	monitor.Options
	timeout    time.Duration
	queuesFile string
}

// An Option changes one of a Collector's defaults.
type Option func(*settings)

// WithLimits bounds how many statements, indexes and tables are exported.
// 0 is no limit. The defaults are 100, 150 and 60.
func WithLimits(statements, indexes, tables int) Option {
	return func(s *settings) {
		s.Limits.Statements, s.Limits.Indexes, s.Limits.Tables = statements, indexes, tables
	}
}

// WithQueueLimit bounds how many queues are exported, worst first. 0 is no limit. The default is 50.
func WithQueueLimit(queues int) Option {
	return func(s *settings) { s.Limits.Queues = queues }
}

// WithQueueStallAfter sets how long rows must arrive, with nothing to take them, for a queue to be stalled. The default is 5 minutes.
func WithQueueStallAfter(duration time.Duration) Option {
	return func(s *settings) { s.StallAfter = duration }
}

// WithQueueMeasurement reads the queues' rows, for their depth and age. "pgflatline check" prints the grants that this needs.
func WithQueueMeasurement() Option {
	return func(s *settings) { s.MeasureQueues = true }
}

// WithQueuesFile takes declared queues from a queues file, which New reads once.
func WithQueuesFile(path string) Option {
	return func(s *settings) { s.queuesFile = path }
}

// WithTimeout bounds one collection. Keep it below the scrape's timeout. The default is 9.5 seconds.
func WithTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.timeout = timeout }
}

// WithMinInterval lets scrapes closer together than interval share one collection. The default is 1 second.
func WithMinInterval(interval time.Duration) Option {
	return func(s *settings) { s.MinInterval = interval }
}

// WithPasswordFile takes the password from a file, read again for every connection.
func WithPasswordFile(path string) Option {
	return func(s *settings) { s.Credentials.PasswordFile = path }
}

// WithPasswordCommand takes the password from what a program prints. The command is split into
// arguments as a shell would split it, but no shell runs. It runs again when a login is refused.
func WithPasswordCommand(command string) Option {
	return func(s *settings) { s.Credentials.PasswordCommand = command }
}

// WithoutQueryText leaves even redacted text out of pgflatline_statement_info.
func WithoutQueryText() Option {
	return func(s *settings) { s.QueryText = false }
}

// WithoutAdvice leaves the causes and the fix out of pgflatline_finding_info. No table is then ever locked.
func WithoutAdvice() Option {
	return func(s *settings) { s.Advice = false }
}

// WithLogger reports problems as they appear and end. By default nothing is logged.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) { s.Logger = cmp.Or(logger, s.Logger) }
}
