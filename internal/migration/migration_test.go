package migration

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

func indexOn(keys string) fix.Fix {
	step := fix.Step{Kind: fix.CreateIndex, Table: sqltext.Name{Schema: "public", Name: "jobs"}, Name: "jobs_poll", Keys: keys}
	return fix.Fix{Steps: []fix.Step{undone(step, fix.DropIndex)}}
}

func named(names ...string) (files []File) {
	for _, name := range names {
		files = append(files, File{Name: name})
	}
	return files
}

func djangoAfter(name, fields string) File {
	return File{name + ".py", "class Migration(migrations.Migration):\n    " + fields}
}

func TestAFileFollowsItsDirectory(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool       string
		files      []File
		name, text string
	}{
		{"goose", nil, "20200304050607_pgflatline_jobs_poll.sql", "-- +goose NO TRANSACTION\n"},
		{"goose", named("00009_a.sql", "00010_b.go", "README.md"), "00011_", ""},
		{"goose", named("20301231235959_a.sql"), "20310101000000_", ""},
		{"golang-migrate", named("9_a.up.sql", "010_b.up.sql"), "014_pgflatline_jobs_poll_4.up.sql", "migrate force 10,"},
		{"golang-migrate", named("1500000000_a.up.sql"), "1583298367_", ""},
		{"flyway", nil, "V1__pgflatline_jobs_poll.sql.conf", "executeInTransaction=false"},
		{"flyway", named("V1_9__a.sql", "old/V1_10__b.sql", "R__c.sql"), "U1_11__", "DROP INDEX CONCURRENTLY IF EXISTS public.jobs_poll;"},
		{"rails", []File{{"20190101000000_a.rb", "ActiveRecord::Migration[7.2]"}}, "20200304050607_pgflatline_fix", "[7.2]\n  disable_ddl_transaction!"},
		{"knex", nil, "20200304050607_pgflatline_jobs_poll.cjs", "exports.config = { transaction: false }"},
		{"knex", named("01_a.ts"), "02_pgflatline_jobs_poll.ts", "export const up = (knex: Knex)"},
		{"django", nil, "__init__.py", ""},
		{"django", []File{
			djangoAfter("0001_initial", `dependencies = [("auth", "0002_b")]`), djangoAfter("0002_b", "dependencies = [\n('shop',\n '0001_initial'),\n]"),
		}, "0003_", `[("shop", "0002_b")]`},
		{"django", []File{
			djangoAfter("0001_squashed_0002_b", `replaces = [("shop", "0001_a"), ("shop", "0002_b")]`), djangoAfter("0001_a", ""),
		}, "0003_", `[("shop", "0001_squashed_0002_b")]`},
		{"alembic", []File{
			{"a.py", "revision = 'a'\ndown_revision = None"}, {"b.py", "revision = 'b'\ndown_revision = None"},
			{"c.py", "revision: str = \"007\"\ndown_revision: Union[str, None] = (\n 'a',\n 'b',\n)"},
		}, "008_", `down_revision: str | None = "007"`},
	} {
		files, err := Tools[c.tool].Render(indexOn("(id)"), Directory{Files: c.files, Parent: "shop"}, now)
		if !slices.ContainsFunc(files, func(f File) bool { return strings.HasPrefix(f.Name, c.name) && strings.Contains(f.Text, c.text) }) {
			t.Errorf("%s after %v: want %s with %q, got %v, %v", c.tool, c.files, c.name, c.text, files, err)
		}
	}
}

func TestTextIsEscapedInEachLanguage(t *testing.T) {
	t.Parallel()
	f := indexOn(`(("a" || '\#{x}${y}'))`)
	for tool, want := range map[string]string{
		"rails": `(("a" || \'\\#{x}${y}\'));'`, "django": `((\"a\" || '\\#{x}${y}'));"`, "alembic": `((\"a\" || '\\#{x}${y}'));"`,
		"knex": `((\"a\" || '\\#{x}${y}'));"`, "flyway": "placeholderReplacement=false",
	} {
		files, err := Tools[tool].Render(f, Directory{}, now)
		if !slices.ContainsFunc(files, func(f File) bool { return strings.Contains(f.Text, want) }) {
			t.Errorf("%s: want %s in %v, %v", tool, want, files, err)
		}
	}
}

func TestAFixWithoutAMigrationSaysWhy(t *testing.T) {
	t.Parallel()
	for name, tool := range Tools {
		files, err := tool.Render(indexOn("(id)"), Directory{}, now)
		if err != nil {
			t.Fatal(err)
		}
		for want, f := range map[string]fix.Fix{
			"already in": indexOn("(id)"), "fix is already": {Steps: append(indexOn("(id)").Steps, fix.Step{Kind: fix.Analyze})},
			"another definition": indexOn("(state)"), "no SQL": {},
			"<value>": {Steps: indexOn("(n)").Steps, HasPlaceholder: true},
		} {
			if more, err := tool.Render(f, Directory{Files: files}, now); more != nil || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: want %q, got %v, %v", name, want, more, err)
			}
		}
	}
}

func TestTwoHeadsAreRefused(t *testing.T) {
	t.Parallel()
	for tool, files := range map[string][]File{
		"django":  {djangoAfter("a", ""), djangoAfter("b", "")},
		"alembic": {{"a.py", "revision = 'a'"}, {"b.py", "revision = 'b'"}},
	} {
		if err := Tools[tool].Check(Directory{Files: files}); err == nil || !strings.Contains(err.Error(), "2 heads (a, b)") {
			t.Errorf("%s: %v", tool, err)
		}
	}
}
