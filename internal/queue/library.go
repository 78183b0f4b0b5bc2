package queue

import (
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Library is a queue library whose tables are known. Each is a file in the directory "libraries".
type Library struct {
	// Name is that of its package.
	Name string
	// Versions are those whose source the file was checked against.
	Versions []string
	// Retention names its own setting for removing finished rows, if it has one.
	Retention string
	// DueUnit is set if its due column counts such units since 1970.
	DueUnit time.Duration `yaml:"due_unit"`
	Tables  []libraryTable
	// Housekeeping names the tables beside those that it polls for its own ends.
	Housekeeping []string
}

// A libraryTable says how to recognise a table, and then what a declaration would.
type libraryTable struct {
	// Name is nil if the library's user chooses it.
	Name *regexp.Regexp
	// Columns must all be there. Each has a type's name, "enum", or a key of typeFamilies.
	Columns                map[string]string
	Waiting, Finished, Due string
	Lanes                  []string
	Backlogs               []Backlog
	FinishedAt             []string `yaml:"finished_at"`
}

// typeFamilies are the types among which a library's version or its framework's settings choose.
var typeFamilies = map[string][]string{
	"integer": {"int2", "int4", "int8"}, "text": {"text", "varchar"}, "time": {"timestamp", "timestamptz"}, "json": {"json", "jsonb"},
}

//go:embed libraries/*.yaml
var libraryFiles embed.FS

var libraries = sync.OnceValue(func() (all []*Library) {
	paths, _ := fs.Glob(libraryFiles, "libraries/*")
	for _, path := range paths {
		file, _ := libraryFiles.Open(path)
		decoder, library := yaml.NewDecoder(file), new(Library)
		decoder.KnownFields(true)
		if err := decoder.Decode(library); err != nil {
			panic(fmt.Errorf("%s: %w", path, err))
		}
		all = append(all, library)
	}
	return all
})

// fromLibrary returns nil unless the table is wholly a library's. names are the table's and its parents'.
func fromLibrary(table *stats.Relation, names []sqltext.Name, catalog *stats.Catalog) *Queue {
	for _, library := range libraries() {
		for _, t := range library.Tables {
			if !t.matches(table, names) {
				continue
			}
			d := Declaration{Waiting: Expression{SQL: t.Waiting}, Finished: Expression{SQL: t.Finished}, Due: Expression{SQL: t.Due}, Backlogs: t.Backlogs}
			for _, lane := range t.Lanes {
				d.Lanes = append(d.Lanes, Expression{SQL: lane})
			}
			// The conditions do not fit a table whose enum has other values.
			if q := (&Queue{Table: table, Library: library, Basis: FromLibrary, FinishedAt: t.FinishedAt, libraryColumns: t.Columns}); d.apply(q, catalog) == nil {
				return q
			}
		}
	}
	return nil
}

func (t libraryTable) matches(table *stats.Relation, names []sqltext.Name) bool {
	for name, kind := range t.Columns {
		c := table.Column(name)
		if c == nil || (c.BaseType != kind && !slices.Contains(typeFamilies[kind], c.BaseType) && (kind != "enum" || c.Category != stats.CategoryEnum)) {
			return false
		}
	}
	return t.Name == nil || slices.ContainsFunc(names, func(name sqltext.Name) bool { return t.Name.MatchString(name.Name) })
}
