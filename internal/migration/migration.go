// Package migration renders a fix's typed steps, up and down, as the files of a migration tool. It does no I/O.
//
//	files, err := tool.Render(f, directory, time.Now())
package migration

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A File is named from its Directory.
type File struct{ Name, Text string }

// A Directory has the migrations that are there already.
type Directory struct {
	Files []File
	// Parent is the name of the directory above, and AppConfig is the text of its apps.py. Django's label comes from them.
	Parent, AppConfig string
}

// A Tool is a program that runs migrations.
type Tool struct {
	// Recursive is set if it also reads the directories below its own.
	Recursive bool
	// Note is what its user must know, or "".
	Note   string
	render func(script, Directory) ([]File, error)
}

// Tools has each by the name that --migration takes.
var Tools = map[string]Tool{
	"goose": {render: goose},
	"golang-migrate": {render: golangMigrate,
		Note: "golang-migrate gets one statement in each file. If one fails, its comment says which version to force before running up again."},
	"flyway": {render: flyway, Recursive: true,
		Note: "Set flyway.postgresql.transactional.lock=false, or the build waits for Flyway's own lock for ever."},
	"rails":   {render: rails, Recursive: true},
	"django":  {render: django},
	"alembic": {render: alembic},
	"knex":    {render: knex},
}

// Names returns the keys of Tools, sorted.
func Names() []string { return slices.Sorted(maps.Keys(Tools)) }

// A script is a migration in no tool's language yet. Only its statements hold text from the database.
type script struct {
	steps      []fix.Step
	up, down   []string
	slug, hash string
	now        time.Time
}

// Check says why no migration can follow those in the directory.
func (t Tool) Check(dir Directory) error {
	_, err := t.render(script{}, dir)
	return err
}

// Render returns the files to add to the directory. Its error says why the fix has none.
func (t Tool) Render(f fix.Fix, dir Directory, now time.Time) ([]File, error) {
	switch {
	case f.HasPlaceholder:
		return nil, errors.New("its fix has a <value> that you must fill in")
	case len(f.Steps) == 0:
		return nil, errors.New("its fix has no SQL to run")
	}
	steps, err := notYetWritten(f.Steps, dir)
	if err != nil {
		return nil, err
	}
	s := script{steps: steps, slug: slugOf(steps), now: now.UTC().Truncate(time.Second)}
	for _, step := range steps {
		s.up = append(s.up, statements(step)...)
	}
	for _, step := range (fix.Fix{Steps: steps}).UndoSteps() {
		s.down = append(s.down, statements(step)...)
	}
	if slices.ContainsFunc(slices.Concat(s.up, s.down), func(sql string) bool { return strings.ContainsAny(sql, "\r\n") }) {
		return nil, errors.New("its SQL has a line break that cannot be escaped")
	}
	s.hash = hashOf(strings.Join(s.up, "\n"))
	return t.render(s, dir)
}

func hashOf(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// markOf identifies a step in a file's comment: first the name that it takes, if any, then all that it does.
func markOf(s fix.Step) (name, whole string) {
	if whole = hashOf(s.SQL()); s.Keys == "" {
		return "", whole
	}
	name = hashOf(sqltext.Name{Schema: s.Table.Schema, Name: s.Name}.String()) + ":"
	return name, name + whole
}

// notYetWritten leaves out the steps that a file has already, since two migrations' downs would drop one index.
func notYetWritten(steps []fix.Step, dir Directory) (kept []fix.Step, err error) {
	fileWith := func(mark string) string {
		if at := slices.IndexFunc(dir.Files, func(f File) bool { return strings.Contains(f.Text, mark) }); at >= 0 && mark != "" {
			return dir.Files[at].Name
		}
		return ""
	}
	var earlier string
	for _, step := range steps {
		name, whole := markOf(step)
		file := fileWith(whole)
		if other := fileWith(name); file == "" && other != "" {
			return nil, fmt.Errorf("%s gives the name %s another definition: apply or delete that migration, and run this again", other, sqltext.QuoteName(step.Name))
		}
		if file == "" || step.Kind == fix.Analyze { // a new expression has no statistics yet
			kept = append(kept, step)
		}
		earlier = cmp.Or(earlier, file)
	}
	if earlier != "" && !slices.ContainsFunc(kept, func(s fix.Step) bool { return s.Kind != fix.Analyze }) {
		return nil, fmt.Errorf("its fix is already in %s", earlier)
	}
	return kept, nil
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func slugOf(steps []fix.Step) string {
	name := cmp.Or(steps[0].Table.Name, steps[0].Name)
	if at := slices.IndexFunc(steps, func(s fix.Step) bool { return s.Keys != "" }); at >= 0 {
		name = steps[at].Name
	}
	return strings.TrimRight(notInSlug.ReplaceAllString("pgflatline_"+strings.ToLower(name), "_"), "_")
}

// statements are one line each, so that no part of one can pass for a tool's annotation.
func statements(s fix.Step) []string {
	s.Keys, s.Predicate, s.Routine = oneLine(s.Keys), oneLine(s.Predicate), oneLine(s.Routine)
	return s.Repeatable()
}

func oneLine(sql string) string {
	if !strings.ContainsAny(sql, "\r\n") {
		return sql
	}
	var line strings.Builder
	var end int
	for _, token := range sqltext.Tokens(sql) {
		if token.Start > end {
			line.WriteByte(' ')
		}
		switch text := token.Text; {
		case text[0] == '"':
			line.WriteString(sqltext.QuoteName(token.Name()))
		case text[0] == '\'' && len(text) > 1:
			line.WriteString(sqltext.QuoteLiteral(strings.ReplaceAll(text[1:len(text)-1], "''", "'")))
		default:
			line.WriteString(text)
		}
		end = token.End()
	}
	return line.String()
}

// header is the comment that starts a migration. mark starts a comment in its language.
func (s script) header(mark string, more ...string) string {
	lines := append([]string{
		"Written by pgflatline. Run it as the table's owner, with no statement_timeout.",
		"It runs outside a transaction, and can be run again: it replaces an invalid index and keeps a valid one.",
	}, more...)
	for steps := range slices.Chunk(s.steps, 3) {
		line := "Steps, so that none is written twice:"
		for _, step := range steps {
			_, whole := markOf(step)
			line += " " + whole
		}
		lines = append(lines, line)
	}
	return each(lines, mark+" %s\n", asItIs)
}

func each(items []string, format string, quote func(string) string) string {
	var text strings.Builder
	for _, item := range items {
		fmt.Fprintf(&text, format, quote(item))
	}
	return text.String()
}

func asItIs(text string) string { return text }
