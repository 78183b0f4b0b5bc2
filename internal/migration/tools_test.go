//go:build libraries

package migration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

const (
	activeRecord = `require "logger"; require "active_record"
ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV["PGDATABASE"])
ActiveRecord::MigrationContext.new("shop/migrations", ActiveRecord::SchemaMigration).public_send(ARGV[0])`
	djangoSettings = `import os

INSTALLED_APPS: list[str] = ["shop"]
DATABASES: dict[str, dict[str, str]] = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
`
	alembicEnv = `import sqlalchemy
from alembic import context

with sqlalchemy.create_engine("postgresql+psycopg2://").connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
`
	knexMain = `const knex = require("knex")({client: "pg", connection: {}, migrations: {directory: "shop/migrations"}});
knex.migrate[process.argv[1]]({}, true).finally(() => knex.destroy());`
)

func TestRealTools(t *testing.T) {
	pg := testenv.StartPostgres(t)
	modules := filepath.Join(testenv.RepoRoot(t), "internal/migration/check/node_modules")
	const url = "postgres:///?sslmode=disable"
	goose, migrate := []string{"goose", "-dir", "shop/migrations", "postgres", url}, []string{"migrate", "-path", "shop/migrations", "-database", url}
	django := []string{"python", "-m", "django", "migrate", "--settings=settings", "shop"}
	for name, c := range map[string]struct {
		tool              string
		existing, project []File
		program           []string
		up, down          string
	}{
		"goose":   {"goose", []File{{"00007_old.sql", "-- +goose Up\nSELECT 1;\n"}}, nil, goose, "up", "reset"},
		"migrate": {"golang-migrate", nil, nil, migrate, "up", "down -all"},
		"rails":   {"rails", nil, nil, []string{"ruby", "-e", activeRecord}, "up", "down"},
		"django": {
			"django", []File{{"0001_initial.py", "from django.db import migrations\nclass Migration(migrations.Migration):\n    pass\n"}},
			[]File{{"settings.py", djangoSettings}}, django, "", "zero",
		},
		"alembic": {
			"alembic", []File{{"a1_old.py", "revision: str = 'a1'\ndown_revision: None = None\ndef upgrade() -> None: pass\ndef downgrade() -> None: pass\n"}},
			[]File{{"env.py", alembicEnv}, {"alembic.ini", "[alembic]\nscript_location = .\npath_separator = os\nversion_locations = shop/migrations\n"}},
			[]string{"alembic"}, "upgrade head", "downgrade base",
		},
		"knex": {"knex", nil, nil, []string{"node", "-e", knexMain}, "latest", "rollback"},
		"knex_modules": {
			"knex", []File{{"001_old.js", "export async function up() {}\nexport async function down() {}\n"}},
			[]File{{"package.json", `{"type": "module"}`}}, []string{"env", "npm_package_type=module", "node", "-e", knexMain}, "latest", "rollback",
		},
	} {
		t.Run(name, func(t *testing.T) {
			exercise(t, pg, name, Tools[c.tool], c.existing, func(dir string) runner {
				project := filepath.Dir(filepath.Dir(dir))
				write(t, project, c.project...)
				run := func(args string) error {
					cmd := exec.CommandContext(t.Context(), c.program[0], append(c.program[1:], strings.Fields(args)...)...)
					cmd.Dir, cmd.Env = project, append(os.Environ(), "NODE_PATH="+modules, "LC_ALL=C.UTF-8",
						"PGHOST=127.0.0.1", "PGPORT="+strconv.Itoa(pg.Port), "PGUSER=postgres", "PGPASSWORD="+pg.Password, "PGDATABASE="+name)
					if output, err := cmd.CombinedOutput(); err != nil {
						return fmt.Errorf("%w: %s", err, output)
					}
					return nil
				}
				up := func() error {
					err := run(c.up)
					if err != nil && c.tool == "golang-migrate" {
						forceAsTheErrorSays(t, err, run)
					}
					return err
				}
				return runner{up, func() error { return run(c.down) }}
			})
		})
	}
}

func forceAsTheErrorSays(t *testing.T, failure error, run func(string) error) {
	t.Helper()
	_, rest, _ := strings.Cut(failure.Error(), "run migrate ")
	force, _, _ := strings.Cut(rest, ",")
	if err := run(force); err != nil {
		t.Fatalf("%v\nafter %v", err, failure)
	}
}
