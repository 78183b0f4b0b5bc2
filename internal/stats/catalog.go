package stats

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A Catalog is the part of one database's catalogs that a statement depends on.
type Catalog struct {
	// Relations are in order of preference: a bare name stands for the first that has it.
	Relations []*Relation
	// Targets are the relations that are written, with what that sets off. One that is also read is in Relations too.
	Targets []*Relation
	// RowSecurityOff is set if the connection says that no policy is meant to apply.
	RowSecurityOff bool
	// Functions has every overload, in every schema, of each name that is called.
	Functions []*Function
	// FunctionNames are the names that were looked up, found or not.
	FunctionNames []string
	// Implicit is code that can run without being named in the statement.
	Implicit []ImplicitCode
	// PublicCatalogs are the system relations that every role may read.
	PublicCatalogs []sqltext.Name
	// Client is the role that sends the statement.
	Client OID
	// SearchPath has the schemas in which the client looks for a bare name.
	SearchPath []string
	// Settings are the planner settings that ALTER ROLE and ALTER DATABASE give the client.
	Settings map[string]string
	// OwnSettings are those of them, as name=value, that are set for this role in this database.
	OwnSettings []string
	// IndexNames are the names in use that an advised index could clash with.
	IndexNames []string
	// Classes are those of the types that the statement compares.
	Classes OperatorClasses
}

// A Relation is the definition and the state of a table or a view.
type Relation struct {
	// Parent is zero unless the relation is a partition or inherits.
	OID, Parent, Owner OID
	Name               sqltext.Name
	// Kind is pg_class.relkind.
	Kind string
	// PartitionKey, Bound and ViewSQL are SQL, or empty.
	PartitionKey, Bound, ViewSQL string
	// Options are its storage parameters, or a view's options, as name=value.
	Options []string
	// Pages and ToastPages are the files' present sizes. AllVisible is a share of Pages.
	Pages, ToastPages   int64
	AllVisible          float64
	LiveRows, DeadRows  int64
	ChangedSinceAnalyze int64
	Updates, HOTUpdates int64
	LastVacuum          time.Time

	// AutovacuumOff is set if it is off for the table or for the server.
	AutovacuumOff, ServerAutovacuumOff, CanSelect bool
	// Hypertable is set if TimescaleDB's catalog lists it.
	Hypertable bool
	// RowSecurity is set if it has row security, and Restricted if that applies to the client.
	RowSecurity, Restricted bool
	// Triggers is set if a write to it can fire a trigger, or reach another table through a foreign key.
	Triggers bool
	// Fires, Rules and ReferredToBy are read only for a catalog's Targets.
	Fires        []Trigger
	Rules        []Rule
	ReferredToBy []ForeignKey
	// WritePolicies name the policies that filter only writes and row locks, or whose check may read a table.
	WritePolicies []string
	// DeniedTo has those owners of the catalog's functions and views that may not use it.
	DeniedTo []OID

	// Columns of a partition are those of its root.
	Columns []*Column
	Indexes []*IndexDefinition
	// LongestBytes has the longest value that a copy showed for each expression that could be an index's key.
	LongestBytes map[string]int
	// Checks and Policies are expressions, and Statistics are CREATE STATISTICS statements.
	Checks, Policies, Statistics []string
}

// The values of pg_type.typcategory that matter here.
const (
	CategoryArray   = "A"
	CategoryBoolean = "B"
	CategoryTime    = "D"
	CategoryEnum    = "E"
	CategoryNumber  = "N"
	CategoryString  = "S"
)

// A Column is a row of pg_attribute.
type Column struct {
	Name string
	// Type is SQL. BaseType is pg_type.typname, of the base type for a domain.
	Type, BaseType, Category string
	// MaxBytes is 0 if the type does not limit a value's length.
	MaxBytes          int
	NotNull, Identity bool
	// Default is SQL. So are Virtual and Stored, the expressions of the two kinds of generated column.
	Default, Virtual, Stored string
	// Declared is Type with its length or precision. DomainChecks are the expressions, on VALUE, of a domain's checks.
	Declared     string
	DomainChecks []string
	// Labels are an enum's values.
	Labels []string
	// Bytewise is set if the collation is C, so that LIKE can use a plain index.
	Bytewise bool
	// Stats is nil unless the role may read the column and ANALYZE has run.
	Stats *ColumnStats
	// LongestBytes is the longest value found on a copy, or nil if none was made.
	LongestBytes *int
}

// ColumnStats is a row of pg_stats.
type ColumnStats struct {
	NullShare float64
	// Distinct is a count, never pg_stats' negative fraction.
	Distinct  float64
	MeanBytes int
	// Common has the share of the rows that each of the most common values has.
	Common map[string]float64
}

// An IndexDefinition is one index, valid or not.
type IndexDefinition struct {
	OID  OID
	Name string
	// SQL is the CREATE INDEX statement.
	SQL                string
	Pages, Rows, Scans int64
	// Constraint is set if the index is a constraint's. Attached is set if a parent's index has it.
	Primary, Unique, Constraint, Valid, Building, Attached bool
}

// A Function is a row of pg_proc.
type Function struct {
	Name  sqltext.Name
	Owner OID
	// Signature names it for ALTER ROUTINE.
	Signature, Language string
	// Volatility is pg_proc.provolatile.
	Volatility string
	// Packaged is set if PostgreSQL or an extension provides it. Public is set if every role may execute it.
	Builtin, Packaged, Public bool
	Aggregate                 bool
	// Inlinable is set if nothing in its declaration keeps the planner from putting its body in a query.
	Inlinable bool
	// MinArguments allows for defaults. ArgumentTypes has the input arguments.
	MinArguments  int
	ArgumentTypes []string
	Variadic      bool
	// Results names the columns that it returns, if they have names.
	Results []string
	// Settings has its SET clauses, as name=value.
	Settings []string
	// SQL is its CREATE statement, for the languages sql and plpgsql.
	SQL string
}

// ImplicitCode is an operator's, a cast's or an event trigger's function, or a domain's check or default.
type ImplicitCode struct {
	// Source says what runs it, such as "the domain app.email".
	Source string
	// Expression is SQL that stands for the code.
	Expression string
	// OnDDL is set for an event trigger, which runs only when a copy is made.
	OnDDL bool
}

// Relation returns what a name stands for, or nil.
func (c *Catalog) Relation(name sqltext.Name) *Relation {
	return first(c.Relations, func(r *Relation) bool { return name.Matches(r.Name) })
}

// Overloads returns the functions that a call with so many arguments could reach. A negative count allows any.
func (c *Catalog) Overloads(name sqltext.Name, arguments int) []*Function {
	return filter(c.Functions, func(f *Function) bool {
		return name.Matches(f.Name) && (arguments < 0 || (arguments >= f.MinArguments && (arguments <= len(f.ArgumentTypes) || f.Variadic)))
	})
}

// Roots returns the tables that are not below another table of the catalog.
func (c *Catalog) Roots() []*Relation {
	present := map[OID]bool{}
	for _, r := range c.Relations {
		present[r.OID] = true
	}
	return filter(c.Relations, func(r *Relation) bool { return r.ViewSQL == "" && !present[r.Parent] })
}

// Children returns a table's partitions, or the tables that inherit from it.
func (c *Catalog) Children(parent *Relation) []*Relation {
	return filter(c.Relations, func(r *Relation) bool { return r.Parent == parent.OID })
}

// Family returns a table and all below it, parents before their children.
func (c *Catalog) Family(root *Relation) []*Relation {
	children := map[OID][]*Relation{}
	for _, r := range c.Relations {
		children[r.Parent] = append(children[r.Parent], r)
	}
	family := []*Relation{root}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].OID]...)
	}
	return family
}

// Largest returns the member of a table's family that has the most pages.
func (c *Catalog) Largest(root *Relation) *Relation {
	return slices.MaxFunc(c.Family(root), func(a, b *Relation) int { return cmp.Compare(a.Pages, b.Pages) })
}

// HasToast reports whether any value in a table's family is longer than about 2 kB.
func (c *Catalog) HasToast(root *Relation) bool {
	return slices.ContainsFunc(c.Family(root), func(r *Relation) bool { return r.ToastPages > 0 })
}

// Clone returns a catalog whose relations, columns and indexes are its own.
func (c *Catalog) Clone() *Catalog {
	clone := *c
	clone.Relations = cloneEach(c.Relations)
	for _, root := range clone.Roots() {
		columns := cloneEach(root.Columns)
		for _, table := range clone.Family(root) {
			table.Columns, table.Indexes = columns, cloneEach(table.Indexes)
		}
	}
	return &clone
}

func cloneEach[T any](items []*T) (clones []*T) {
	for _, item := range items {
		clones = append(clones, new(*item))
	}
	return clones
}

// Column returns the named column, or nil.
func (r *Relation) Column(name string) *Column {
	return first(r.Columns, func(c *Column) bool { return c.Name == name })
}

// Option returns one of the relation's storage parameters.
func (r *Relation) Option(name string) (value string, set bool) { return SettingIn(r.Options, name) }

// SettingIn finds a setting in a list of name=value.
func SettingIn(list []string, name string) (value string, set bool) {
	for _, item := range list {
		if value, set = strings.CutPrefix(item, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// SQLName is the relation's qualified name, ready to paste.
func (r *Relation) SQLName() string { return r.Name.String() }

// HasStorage is false for views, partitioned tables and foreign tables.
func (r *Relation) HasStorage() bool { return r.Kind == "r" || r.Kind == "m" }

func first[T any](items []*T, matches func(*T) bool) *T {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		return items[at]
	}
	return nil
}

func filter[T any](items []*T, keep func(*T) bool) []*T {
	return slices.DeleteFunc(slices.Clone(items), func(item *T) bool { return !keep(item) })
}
