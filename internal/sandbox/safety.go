package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// The application's SQL runs with our role's rights, so only SQL that uses no right may run: it reads the tables
// that the statement names and computes. Everything that a name could stand for, in any schema, must pass.

var (
	// harmless are the volatile functions, and those that begin with pg_, that have no effect outside the transaction and need no right.
	harmless = strings.Fields(`random random_normal clock_timestamp timeofday gen_random_uuid uuidv4 uuidv7 uuid_generate_v1 uuid_generate_v1mc
		uuid_generate_v4 gen_random_bytes pg_sleep pg_sleep_for pg_notify pg_typeof pg_column_size pg_backend_pid pg_is_in_recovery
		pg_current_snapshot pg_current_xact_id pg_current_xact_id_if_assigned pg_snapshot_xmin pg_snapshot_xmax pg_snapshot_xip
		pg_visible_in_snapshot pg_xact_status txid_status pg_xact_commit_timestamp`)
	// reachesFurther matches the stable functions that read other tables or the server, or that run a type's code by its OID.
	reachesFurther = regexp.MustCompile(`^pg_|_to_xml|_in$|_recv$|^crosstab|^connectby$|^dblink|^satisfies_hash_partition$`)
	// readsSession matches those whose answer depends on who asks.
	readsSession = regexp.MustCompile(`^(current_(setting|user|schemas?|query)|session_user|getpgusername|has_\w+_privilege|row_security_active)$`)
)

// A checker decides, from parse trees and the catalogs, whether SQL is harmless. It does no I/O.
type checker struct {
	catalog *stats.Catalog
	// verdicts has each function and view that has been looked at. One that is being looked at passes, which ends a recursion.
	verdicts map[any]error
}

func newChecker(catalog *stats.Catalog) *checker { return &checker{catalog, map[any]error{}} }

// Check returns why a query cannot be run, or nil.
func Check(q *query.Query, catalog *stats.Catalog) error {
	c := newChecker(catalog)
	if err := c.statement(q.Uses()); err != nil {
		return fmt.Errorf("the statement %w", err)
	}
	return CheckTables(catalog)
}

// CheckTables returns why no query can be run on a catalog's tables, or nil.
func CheckTables(catalog *stats.Catalog) error {
	c := newChecker(catalog)
	for _, table := range catalog.Relations {
		if err := c.plannable(table); err != nil {
			return err
		}
	}
	return c.implicit(false)
}

// statement checks SQL that may read tables. Its errors lack a subject.
func (c *checker) statement(u query.Uses) error {
	for _, name := range u.Relations {
		r := c.catalog.Relation(name)
		switch {
		case r == nil && slices.ContainsFunc(c.catalog.PublicCatalogs, name.Matches):
		case r == nil:
			return fmt.Errorf(`reads a relation that was not found: relation "%s" does not exist (search_path is %s)`, name, c.catalog.QuotedSearchPath())
		case r.ViewSQL != "":
			if err := c.once(r, func() error { return c.parsed(r.ViewSQL, c.statement) }); err != nil {
				return fmt.Errorf("reads the view %s, which %w", r.Name, err)
			}
		}
	}
	return c.calls(u, false)
}

// expression checks SQL that must only compute.
func (c *checker) expression(u query.Uses) error {
	if len(u.Relations) > 0 {
		return fmt.Errorf("reads or writes %s", u.Relations[0])
	}
	if u.Identity {
		return errors.New("asks which role runs it")
	}
	return c.calls(u, true)
}

func (c *checker) parsed(sql string, check func(query.Uses) error) error {
	u, err := query.UsesOf(sql)
	if err != nil {
		return fmt.Errorf("could not be parsed: %w", err)
	}
	return check(u)
}

func (c *checker) once(object any, check func() error) error {
	if _, seen := c.verdicts[object]; !seen {
		c.verdicts[object] = nil
		c.verdicts[object] = check()
		if c.verdicts[object] != nil { // those that passed only on its word must be looked at again
			maps.DeleteFunc(c.verdicts, func(_ any, err error) bool { return err == nil })
		}
	}
	return c.verdicts[object]
}

func (c *checker) calls(u query.Uses, inCode bool) error {
	for _, call := range u.Calls {
		if err := c.call(call, inCode); err != nil {
			return err
		}
	}
	if len(u.Commands) > 0 {
		return fmt.Errorf("has %s", u.Commands[0])
	}
	return nil
}

func (c *checker) call(call query.Call, inCode bool) error {
	if !slices.Contains(c.catalog.FunctionNames, call.Name.Name) {
		return fmt.Errorf("calls %s, whose definition was not read", call.Name)
	}
	for _, f := range c.catalog.Overloads(call.Name, call.Arguments) {
		if inCode && f.Builtin && readsSession.MatchString(f.Name.Name) {
			return fmt.Errorf("calls %s, whose answer depends on the role", f.Name.Name)
		}
		if err := c.once(f, func() error { return c.function(f) }); err != nil {
			return fmt.Errorf("calls %s, which %w", call.Name, err)
		}
	}
	return nil
}

func (c *checker) function(f *stats.Function) error {
	switch {
	case f.SQL != "":
		u, err := query.UsesOfFunction(f)
		if err != nil {
			return fmt.Errorf("could not be parsed: %w", err)
		}
		for _, setting := range f.Settings {
			if name, _, _ := strings.Cut(setting, "="); !stats.AffectsPlans(name) {
				return fmt.Errorf("sets %s", name)
			}
		}
		return c.expression(u)
	case !f.Packaged || (!f.Builtin && f.Language != "c" && f.Language != "internal"):
		return errors.New("is neither written in SQL or PL/pgSQL nor part of PostgreSQL or an extension, so nothing shows what it does")
	case slices.Contains(harmless, f.Name.Name):
		return nil
	case f.Volatility == "v":
		return errors.New("may have an effect outside the transaction")
	case reachesFurther.MatchString(f.Name.Name) || (f.Builtin && !f.Public):
		return errors.New("reads more than the statement's tables")
	}
	return nil
}

// plannable checks what the planner itself may run: it evaluates the constant parts of a table's expressions.
func (c *checker) plannable(table *stats.Relation) error {
	if table.Kind == "f" {
		return fmt.Errorf("%s is a foreign table, and reading it reaches outside the database", table.Name)
	}
	for _, definition := range Definitions(table) {
		err := c.parsed(definition, func(u query.Uses) error {
			for _, call := range u.Calls {
				inlined := slices.ContainsFunc(c.catalog.Overloads(call.Name, call.Arguments), func(f *stats.Function) bool { return f.Language == "sql" || f.MinArguments < len(f.ArgumentTypes) })
				if err := c.call(call, true); err != nil && (!call.OnColumn || inlined) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("an index or a constraint of %s %w", table.Name, err)
		}
	}
	if table.PartitionKey != "" {
		if err := c.parsed(query.PartitionKeySQL(table), c.expression); err != nil {
			return fmt.Errorf("the partition key of %s %w", table.Name, err)
		}
	}
	return nil
}

// Definitions returns, as statements, the expressions that the planner loads with a table.
func Definitions(table *stats.Relation) []string {
	definitions := slices.Clone(table.Statistics)
	for _, i := range table.Indexes {
		definitions = append(definitions, i.SQL)
	}
	for _, check := range table.Checks {
		definitions = append(definitions, "SELECT "+check)
	}
	if table.PartitionKey != "" {
		definitions = append(definitions, query.PartitionKeySQL(table))
	}
	return definitions
}

// implicit checks the code that a value's type brings with it, or the event triggers.
func (c *checker) implicit(onDDL bool) error {
	for _, code := range c.catalog.Implicit {
		if code.OnDDL != onDDL {
			continue
		}
		if err := c.parsed("SELECT "+code.Expression, c.expression); err != nil {
			return fmt.Errorf("%s %w", sqltext.Printable(code.Source), err)
		}
	}
	return nil
}

// policiesAreHarmless reports whether the real tables may be read under row security.
func (c *checker) policiesAreHarmless() bool {
	return !slices.ContainsFunc(c.catalog.Relations, func(r *stats.Relation) bool {
		return slices.ContainsFunc(r.Policies, func(policy string) bool { return c.parsed("SELECT "+policy, c.statement) != nil })
	})
}

// Grants returns the statements that would let a role read the catalog's tables, or "" if it can.
func Grants(catalog *stats.Catalog, role string) string {
	var schemas, tables []string
	for _, r := range catalog.Roots() {
		if !r.CanSelect {
			tables = append(tables, r.SQLName())
			if schema := sqltext.QuoteName(r.Name.Schema); schema != "public" && !slices.Contains(schemas, schema) {
				schemas = append(schemas, schema)
			}
		}
	}
	if len(tables) == 0 {
		return ""
	}
	grants := fmt.Sprintf("GRANT SELECT ON %s TO %s;", strings.Join(tables, ", "), sqltext.QuoteName(role))
	if len(schemas) > 0 {
		grants += fmt.Sprintf(" GRANT USAGE ON SCHEMA %s TO %s;", strings.Join(schemas, ", "), sqltext.QuoteName(role))
	}
	return grants
}

// CheckOwners returns an error if a function, a rule or a view under a statement names a table that its owner may not use.
// Measuring its query, or copying that table, would lend the owner our rights.
func CheckOwners(s *query.Statement, catalog *stats.Catalog) error {
	check := func(what string, owner stats.OID, uses query.Uses) error {
		for _, name := range uses.Relations {
			if r := catalog.Relation(name); r != nil && slices.Contains(r.DeniedTo, owner) {
				return fmt.Errorf("%s names %s, which its owner may not read", what, r.Name)
			}
		}
		return nil
	}
	var errs []error
	for _, f := range s.Functions {
		uses, _ := query.UsesOfFunction(f) // one that cannot be parsed has no query to run
		errs = append(errs, check("the function "+f.Name.String(), f.Owner, uses))
	}
	for _, q := range s.Queries { // dynamic SQL names tables that its function's text does not
		if q.Function != nil {
			errs = append(errs, check("the function "+q.Function.Name.String(), q.Function.Owner, q.Uses()))
		} else if q.RuleOwner != 0 {
			errs = append(errs, check("the "+q.FiredBy, q.RuleOwner, q.Uses()))
		}
	}
	for _, r := range catalog.Relations {
		if uses, err := query.UsesOf(r.ViewSQL); err == nil {
			errs = append(errs, check("the view "+r.Name.String(), r.Owner, uses))
		}
	}
	return cmp.Or(errs...)
}
