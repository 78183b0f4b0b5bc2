package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/migration"
	"github.com/pgflatline/pgflatline/internal/rehearse"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// migrationFiles writes fixes as migrations. It speaks on standard error, so that a report in JSON stays valid.
type migrationFiles struct{ tool, dir string }

func migrationFlags(cmd *kingpin.CmdClause) *migrationFiles {
	m := &migrationFiles{}
	cmd.Flag("migration", "Write each fix as a migration, up and down, for one of: "+strings.Join(migration.Names(), ", ")+".").PlaceHolder("TOOL").StringVar(&m.tool)
	cmd.Flag("migration.dir", "The directory of that tool's migrations. No file in it is changed.").PlaceHolder("DIR").StringVar(&m.dir)
	return m
}

// check refuses at once what would otherwise fail after the measuring.
func (m *migrationFiles) check() error {
	tool, known := migration.Tools[m.tool]
	switch {
	case m.tool == "" && m.dir == "":
		return nil
	case m.tool == "":
		return errors.New("--migration.dir goes with --migration")
	case !known:
		return fmt.Errorf("--migration: %q is not one of %s", m.tool, strings.Join(migration.Names(), ", "))
	case m.dir == "":
		return errors.New("--migration needs --migration.dir, the directory of your migrations")
	}
	dir, err := m.read()
	if err == nil {
		err = tool.Check(dir)
	}
	if err == nil {
		err = canWriteIn(m.dir)
	}
	if err != nil {
		return fmt.Errorf("--migration.dir %s: %w", m.dir, err)
	}
	return nil
}

func canWriteIn(dir string) error {
	probe, err := os.CreateTemp(dir, ".pgflatline-")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// migrationExtensions are those of the files that are read, besides being listed.
var migrationExtensions = []string{".sql", ".rb", ".py", ".js", ".cjs", ".mjs", ".ts"}

func (m *migrationFiles) read() (dir migration.Directory, err error) {
	root, err := filepath.Abs(m.dir)
	if err != nil {
		return dir, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return dir, errors.New("there is no such directory")
	}
	appConfig, _ := os.ReadFile(filepath.Join(filepath.Dir(root), "apps.py")) // only Django has one
	dir.Parent, dir.AppConfig = filepath.Base(filepath.Dir(root)), string(appConfig)
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		var text []byte
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && migration.Tools[m.tool].Recursive:
			return nil
		case entry.IsDir():
			return fs.SkipDir
		case slices.Contains(migrationExtensions, filepath.Ext(name)):
			text, err = os.ReadFile(filepath.Join(root, name))
		}
		dir.Files = append(dir.Files, migration.File{Name: name, Text: string(text)})
		return err
	})
	return dir, err
}

// A statementFix is the fix for one statement, with the words that name the statement.
type statementFix struct {
	statement, database string
	fix.Fix
}

func fixIn(advice *advise.Advice) (none fix.Fix) {
	if advice.Fix == nil {
		return none
	}
	return *advice.Fix
}

func watchedFixes(result *live.Result) (fixes []statementFix) {
	for _, f := range result.Findings {
		if f.Advice != nil {
			fixes = append(fixes, statementFix{"fingerprint " + f.Fingerprint.Label(), f.DatabaseName, fixIn(&f.Advice.Advice)})
		}
	}
	return fixes
}

func explainedFix(result *explain.Result) []statementFix {
	if result.Advice == nil {
		return nil
	}
	return []statementFix{{"the statement", result.Database, fixIn(result.Advice)}}
}

func rehearsedFixes(polls []*rehearse.Poll) (fixes []statementFix) {
	for _, poll := range polls {
		if poll.Advice != nil && poll.Question == nil {
			fixes = append(fixes, statementFix{poll.File, poll.Database, fixIn(poll.Advice)})
		}
	}
	return fixes
}

func (m *migrationFiles) write(out streams, fixes []statementFix) error {
	if m.tool == "" {
		return nil
	}
	say := func(format string, args ...any) { out.progress(sqltext.Printable(fmt.Sprintf(format, args...))) }
	if len(fixes) == 0 {
		say("No migration was written, since there is no fix.")
	}
	if err := inOneDatabase(fixes); err != nil {
		return err
	}
	tool, wrote := migration.Tools[m.tool], false
	for _, f := range fixes {
		dir, err := m.read()
		if err != nil {
			return fmt.Errorf("--migration.dir %s: %w", m.dir, err)
		}
		files, err := tool.Render(f.Fix, dir, time.Now())
		if err != nil {
			say("No migration for %s: %v.", f.statement, err)
			continue
		}
		if err := createAll(m.dir, files); err != nil {
			return fmt.Errorf("no migration for %s: %w", f.statement, err)
		}
		for _, file := range files {
			say("Wrote %s", filepath.Join(m.dir, file.Name))
		}
		if wrote = true; len(f.Changes) > 0 {
			say("The migration alone does not cure %s: also make the report's change to the query.", f.statement)
		}
		if slices.ContainsFunc(f.Steps, func(s fix.Step) bool { return s.Kind == fix.SetForRole }) {
			say("The migration names a role and a database, so it fails where those have other names.")
		}
	}
	if wrote && tool.Note != "" {
		say("%s", tool.Note)
	}
	return nil
}

func inOneDatabase(fixes []statementFix) error {
	var databases []string
	for _, f := range fixes {
		if name := sqltext.QuoteName(f.database); len(f.SQL()) > 0 && !slices.Contains(databases, name) {
			databases = append(databases, name)
		}
	}
	if len(databases) > 1 {
		return fmt.Errorf("no migration was written: a directory is for one database, and the fixes are for %s; choose one with --databases.include", strings.Join(databases, ", "))
	}
	return nil
}

// createAll writes all the files or none, and never over an existing one.
func createAll(dir string, files []migration.File) (err error) {
	var created []string
	for _, f := range files {
		var file *os.File
		if file, err = os.OpenFile(filepath.Join(dir, f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			created = append(created, file.Name())
			_, err = file.WriteString(f.Text)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			for _, name := range created {
				err = errors.Join(err, os.Remove(name))
			}
			return err
		}
	}
	return nil
}
