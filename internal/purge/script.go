package purge

import (
	_ "embed" // for the template
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// batchRows is how many rows one transaction looks at.
const batchRows = 1000

//go:embed script.tmpl
var scriptText string

// A block has the SQL from which the template makes one part's DO block.
type block struct {
	Database, Table, Parent, Condition string
	// TableClass and ParentClass are the names as to_regclass reads them.
	TableClass, ParentClass string
	// Key is the key's columns. Aliases are k1, k2 and on, and Position is their values at the end of the last batch.
	Key, Aliases, Descending, Position string
	// Archive and Columns are empty if the rows are only deleted. AllColumns and ForeignKeys are arrays of the names that were checked.
	Archive, Columns, AllColumns, ForeignKeys string
	// Detach is empty unless the partition may be detached. It says whether its range is still in the past.
	Detach    string
	BatchRows int
}

// Script writes the psql script.
func (p *Plan) Script() (string, error) {
	templates := template.Must(template.New("").Funcs(template.FuncMap{"literal": sqltext.QuoteLiteral}).Parse(scriptText))
	var blocks []string
	for _, t := range p.parts {
		var body strings.Builder
		if err := templates.ExecuteTemplate(&body, "block", p.block(t)); err != nil {
			return "", err
		}
		blocks = append(blocks, dollarQuote(body.String()))
	}
	var script strings.Builder
	err := templates.ExecuteTemplate(&script, "script", map[string]any{"Header": p.header(), "Blocks": blocks})
	return script.String(), err
}

func (p *Plan) block(t *part) block {
	var aliases, foreignKeys []string
	for i := range t.key {
		aliases = append(aliases, fmt.Sprint("k", i+1))
	}
	for _, e := range p.effects {
		if e.Kind == postgres.Cascades || e.Kind == postgres.SetsColumns {
			foreignKeys = append(foreignKeys, e.Name)
		}
	}
	b := block{
		Database: p.database, Table: t.table.SQLName(), TableClass: regclass(t.table.Name), Condition: p.condition(), BatchRows: batchRows,
		Key: quoteNames(t.key), Aliases: strings.Join(aliases, ", "), Descending: strings.Join(aliases, " DESC, ") + " DESC",
		Position:    "purge.previous." + strings.Join(aliases, ", purge.previous."),
		ForeignKeys: sqltext.Array(foreignKeys), AllColumns: sqltext.Array(columnNames(p.table.Columns)),
	}
	if t.detach {
		b.Detach = p.isPast(t, "purge.id")
	}
	if t.parent != nil {
		b.Parent, b.ParentClass = t.parent.SQLName(), regclass(t.parent.Name)
	}
	if p.archive != nil {
		written := slices.DeleteFunc(slices.Clone(p.table.Columns), func(c *stats.Column) bool { return isGenerated(p.archive.Column(c.Name)) })
		b.Archive, b.Columns = p.archive.SQLName(), quoteNames(columnNames(written))
	}
	return b
}

// regclass leaves control characters as they are, since that type does not read U&"…".
func regclass(name sqltext.Name) string {
	return `"` + strings.ReplaceAll(name.Schema, `"`, `""`) + `"."` + strings.ReplaceAll(name.Name, `"`, `""`) + `"`
}

// dollarQuote uses a tag that the text does not have. Within it, psql reads neither :name nor a backslash.
func dollarQuote(text string) string {
	tag := "$purge$"
	for n := 1; strings.Contains(text, tag); n++ {
		tag = fmt.Sprintf("$purge%d$", n)
	}
	return tag + "\n" + text + "\n" + tag
}
