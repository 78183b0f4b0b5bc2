package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Options configure a Monitor. Start from DefaultOptions.
type Options struct {
	Credentials postgres.Credentials
	Filters     Filters
	Limits      Limits
	Thresholds  detect.Thresholds
	// MinInterval is how long one collection also answers later scrapes.
	MinInterval time.Duration
	// Window is the least interval over which statements are judged.
	Window time.Duration
	// QueryText keeps redacted texts. Without it they are still read, for their kind and fingerprint.
	QueryText bool
	// Advice says that an adviser works on the findings, and so needs their tables' counters.
	Advice  bool
	Command CommandOptions
	// OneOff is for a command that takes a few readings and ends. Missing texts are then fetched
	// at each one, and unexplained reads are reported without waiting for them to be sustained.
	OneOff bool
	// Accepted may be nil. Target is the name by which its entries know this server.
	Accepted *AcceptList
	Target   string
	// Queues may be nil. It is replaced on a reload.
	Queues *atomic.Pointer[[]queue.Declaration]
	// StallAfter is how long rows must arrive, with nothing to take them, for a queue to be stalled.
	StallAfter time.Duration
	// MeasureQueues allows the queues' rows to be read, for their depth and age.
	MeasureQueues bool
	Logger        *slog.Logger
	// Clock and Reader, if not nil, take the place of the system's clock and of the server that Credentials name.
	Clock  Clock
	Reader Reader
}

// A Clock dates the readings. Deadlines go by the system's clock.
type Clock interface{ Now() time.Time }

// A Reader lends sessions on one server. Its methods are those of postgres.Server.
type Reader interface {
	WithConn(ctx context.Context, use func(*postgres.Session) error) error
	WithDatabase(ctx context.Context, database string, use func(*postgres.Session) error) error
	WithKeptConn(ctx context.Context, database string, use func(*postgres.Session) error) error
	EndKeptConn() bool
	WithSpareConn(ctx context.Context, database string, use func(context.Context, *postgres.Session) error) error
	EndSpareConn()
	Connected() bool
	Disconnect()
	Close()
}

// Now is the time by the monitor's clock.
func (o Options) Now() time.Time {
	if o.Clock == nil {
		return time.Now()
	}
	return o.Clock.Now()
}

// Limits bound what is exported. 0 is no limit.
type Limits struct{ Statements, Indexes, Tables, Queues int }

// DefaultOptions keep a server under 5,000 series, besides those of its queues and its index changes.
func DefaultOptions() Options {
	return Options{
		Limits:      Limits{Statements: 100, Indexes: 150, Tables: 60, Queues: 50},
		StallAfter:  5 * time.Minute,
		Thresholds:  detect.DefaultThresholds(),
		MinInterval: time.Second,
		Window:      30 * time.Second,
		QueryText:   true,
		Advice:      true,
		Logger:      slog.New(slog.DiscardHandler),
	}
}

// Validate names the first setting that is out of range.
func (o Options) Validate() error {
	for _, limit := range []struct {
		name  string
		value int
	}{{"statements", o.Limits.Statements}, {"indexes", o.Limits.Indexes}, {"tables", o.Limits.Tables}, {"queues", o.Limits.Queues}} {
		if limit.value < 0 {
			return fmt.Errorf("%s.limit is %d: it must be 0 (no limit) or more", limit.name, limit.value)
		}
	}
	if o.MinInterval < 0 {
		return fmt.Errorf("collect.min-interval is %s: it must be 0s or more", o.MinInterval)
	}
	if o.StallAfter < time.Second {
		return fmt.Errorf("queues.stall-after is %s: it must be 1s or more", o.StallAfter)
	}
	return o.Thresholds.Validate()
}

// Filters choose what is watched.
type Filters struct{ Databases, Schemas, Roles Filter }

// A Filter matches whole names. The zero Filter allows all.
type Filter struct{ Include, Exclude []*regexp.Regexp }

// Pattern compiles a regular expression that must match a whole name.
func Pattern(expression string) (*regexp.Regexp, error) {
	// Compiled alone first, so that errors quote what was typed and a stray ")" cannot escape the anchors.
	if _, err := regexp.Compile(expression); err != nil {
		return nil, err
	}
	return regexp.Compile(`^(?s:` + expression + `)$`)
}

// Allows reports whether name is included, or nothing is, and is not excluded.
func (f Filter) Allows(name string) bool {
	return (len(f.Include) == 0 || matchesAny(f.Include, name)) && !matchesAny(f.Exclude, name)
}

func matchesAny(patterns []*regexp.Regexp, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
}

// providerDatabases belong to cloud providers and refuse connections.
var providerDatabases = []string{"rdsadmin", "cloudsqladmin", "alloydbadmin", "alloydbmetadata", "azure_maintenance", "azure_sys", "_dodb"}

// scope is the filters applied to one reading of the server's databases and roles.
type scope struct {
	databases    map[stats.OID]bool
	skippedRoles map[stats.OID]bool
}

func (f Filters) scope(in *stats.Instance) scope {
	s := scope{databases: map[stats.OID]bool{}, skippedRoles: map[stats.OID]bool{}}
	for oid, database := range in.Databases {
		if f.Databases.Allows(database.Name) && (oid == in.Database || !slices.Contains(providerDatabases, database.Name)) {
			s.databases[oid] = true
		}
	}
	for oid, name := range in.Roles {
		if !f.Roles.Allows(name) {
			s.skippedRoles[oid] = true
		}
	}
	return s
}

// watches takes a zero OID to mean any.
func (s scope) watches(database, role stats.OID) bool {
	return (database == 0 || s.databases[database]) && !s.skippedRoles[role]
}
