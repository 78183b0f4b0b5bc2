package depth

import (
	"context"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A Need is what a queue lacks for it to be measured.
type Need struct {
	monitor.TableName
	// Grants are to be run in its database. Obstacle, if set, says why none would help.
	Grants   []string
	Obstacle string
}

// Needs returns one for each queue. It reads no row.
func Needs(ctx context.Context, m *monitor.Monitor, queues []monitor.Queue) (needs []Need) {
	for _, q := range queues {
		need, g := Need{TableName: q.TableName}, &gauge{options: m.Options()}
		if err := m.WithSpareConn(ctx, q.DatabaseName, func(ctx context.Context, session *postgres.Session) (err error) {
			if _, err = g.prepare(ctx, session, q.QueueModel); err == nil {
				need.Grants, err = g.grants(ctx, session)
			}
			return err
		}); err != nil {
			need.Obstacle = reason(err)
		}
		needs = append(needs, need)
	}
	return needs
}

// grants returns the GRANT statements that the role lacks.
func (g *gauge) grants(ctx context.Context, session *postgres.Session) (grants []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	table, used := g.target.table, g.target.columns()
	for _, r := range g.readings {
		used = append(used, query.Index{Keys: r.keys}.Columns()...)
	}
	if len(used) == 0 { // a count needs some column
		used = table.Columns[:min(1, len(table.Columns))]
	}
	var names []string
	for _, column := range table.Columns {
		if slices.Contains(used, column) {
			names = append(names, column.Name)
		}
	}
	lacking, err := session.Lacking(ctx, table.OID, names)
	role := sqltext.QuoteName(lacking.Role)
	if lacking.Schema {
		grants = append(grants, "GRANT USAGE ON SCHEMA "+sqltext.QuoteName(table.Name.Schema)+" TO "+role+";")
	}
	for i, name := range lacking.Columns {
		lacking.Columns[i] = sqltext.QuoteName(name)
	}
	if len(lacking.Columns) > 0 {
		grants = append(grants, "GRANT SELECT ("+strings.Join(lacking.Columns, ", ")+") ON "+table.SQLName()+" TO "+role+";")
	}
	if lacking.RowSecurity {
		grants = append(grants, "ALTER ROLE "+role+" BYPASSRLS;")
	}
	return grants, err
}
