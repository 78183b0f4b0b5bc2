package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/diagnose/cause"
	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A subject is a statement, with its literals, and what it reads. Nothing of it is shown without being redacted, but for what a fix needs.
type subject struct {
	source    shape.Source
	functions []postgres.Function
	// nested are the texts of statements that pg_stat_statements saw run inside it.
	nested    []string
	relations []*postgres.Relation
	// takenNames are those that a new index cannot have.
	takenNames []string
}

// sourceOf pairs a text with values for $1, $2 and so on. The word NULL stands for itself.
func sourceOf(sql string, values []string, normalized bool) shape.Source {
	source := shape.Source{SQL: sql, Parameters: map[string]string{}, Normalized: normalized}
	for i, value := range values {
		if value != "NULL" {
			value = sqltext.QuoteLiteral(value)
		}
		source.Parameters["$"+strconv.Itoa(i+1)] = value
	}
	return source
}

// missingValues counts the parameters that have no value.
func (s *subject) missingValues() int {
	return max(shape.ParameterCount(s.source.SQL)-len(s.source.Parameters), 0)
}

func (s *subject) readFunctions(ctx context.Context, session *postgres.Session) (err error) {
	_, called := sqltext.References(s.source.SQL)
	s.functions, err = session.Functions(ctx, called)
	return err
}

func (s *subject) readRelations(ctx context.Context, session *postgres.Session, oids []stats.OID) (err error) {
	if s.relations, err = session.Relations(ctx, oids); err == nil {
		s.takenNames, err = session.NamesLike(ctx, oids, cause.IndexNames)
	}
	return err
}

// sources lists the texts in which a table may be read, those with the most literals first.
func (s *subject) sources() []cause.Source {
	sources := []cause.Source{{Source: s.source}}
	for _, function := range s.functions {
		body := shape.Source{SQL: function.Body, Parameters: map[string]string{}}
		var values []string
		for i := 0; i < len(sources) && values == nil; i++ {
			values = sources[i].Arguments(function.Name)
		}
		for i := range max(len(function.Arguments), len(values)) {
			value := ""
			if i < len(values) {
				value = values[i]
			}
			body.Parameters["$"+strconv.Itoa(i+1)] = value
			if i < len(function.Arguments) {
				body.Parameters[function.Arguments[i]] = value
			}
		}
		sources = append(sources, cause.Source{Source: body, Function: function.Signature})
	}
	if sqltext.KindOf(s.source.SQL) == sqltext.Call {
		for _, token := range sqltext.Tokens(s.source.SQL) {
			if token.Type == sqltext.String && strings.HasPrefix(token.Text, "$") { // the body of a DO
				sources = append(sources, cause.Source{Source: shape.Source{SQL: sqltext.UnquoteBody(token.Text)}})
			}
		}
	}
	for _, r := range s.relations {
		if r.ViewSQL != "" {
			sources = append(sources, cause.Source{Source: shape.Source{SQL: r.ViewSQL}})
		}
	}
	for _, text := range s.nested {
		sources = append(sources, cause.Source{Source: shape.Source{SQL: text, Normalized: true}})
	}
	return sources
}

// roots are the tables that are not partitions of another of its tables.
func (s *subject) roots() []*postgres.Relation {
	return slices.DeleteFunc(slices.Clone(s.relations), func(r *postgres.Relation) bool {
		return (!r.HasStorage() && r.PartitionKey == "") || slices.ContainsFunc(s.relations, func(p *postgres.Relation) bool { return p.OID == r.Parent })
	})
}

// grants returns the statements that would let role read the tables, or "" if it can.
func (s *subject) grants(role string) string {
	var schemas, tables []string
	for _, r := range s.roots() {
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

// oids lists its tables and their indexes.
func (s *subject) oids() (oids []stats.OID) {
	for _, r := range s.relations {
		oids = append(oids, r.OID)
		for _, i := range r.Indexes {
			oids = append(oids, i.OID)
		}
	}
	return oids
}
