package inventory

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Survey reads many statements with just enough of the catalogs to tell their structure. It asks for each definition once.
type Survey struct{ r *reader }

// NewSurvey returns one for the session's database.
func NewSurvey(session *postgres.Session, in *stats.Instance) Survey {
	return Survey{newReader(session, nil, in)}
}

// Surveyed is what a Survey made of one statement.
type Surveyed struct {
	// Statement is nil if Err says why its text cannot be read. Its catalog's SearchPath finds its tables.
	Statement *query.Statement
	Err       error
	// Missing are the relations that it names, and that do not exist.
	Missing []sqltext.Name
}

// Read reads a statement that a role sends under a search_path. Its error is the server's.
// The client of a stored text may have set another path, so that text's tables are looked for in every schema.
func (s Survey) Read(ctx context.Context, source query.Source, role stats.OID, path []string) (found Surveyed, err error) {
	defer func() {
		if recover() != nil {
			found, err = Surveyed{Err: errors.New("its analysis failed")}, nil
		}
	}()
	own, err := query.UsesOf(source.SQL)
	if err != nil {
		return Surveyed{Err: err}, nil //nolint:nilerr // It is the statement's fault, not the server's.
	}
	functions, relations, err := s.r.reached(ctx, source.SQL)
	if err != nil {
		return found, err
	}
	catalog := &stats.Catalog{Functions: functions, Client: role, SearchPath: slices.Clone(path)}
	for _, name := range slices.Concat(own.Relations, relations) {
		isOwn := slices.Contains(own.Relations, name)
		switch exists, err := s.add(ctx, catalog, name, source, isOwn); {
		case err != nil:
			return found, err
		case !exists && isOwn && !isSystem(name) && !slices.Contains(found.Missing, name):
			found.Missing = append(found.Missing, name)
		}
	}
	if source.Normalized && s.r.instance.Major() >= detect.SharedEntryVersion {
		source.SQL = retarget(source.SQL, catalog)
	}
	found.Statement, found.Err = query.Read(source, catalog)
	return found, nil
}

// add puts the relation that a name stands for in the catalog. isOwn is false for a name inside a function, which may have its own path.
func (s Survey) add(ctx context.Context, catalog *stats.Catalog, name sqltext.Name, source query.Source, isOwn bool) (exists bool, err error) {
	candidates, err := s.r.resolve(ctx, name)
	if err == nil && len(candidates) == 0 && source.Normalized && s.r.instance.Major() >= detect.SharedEntryVersion {
		candidates, err = s.r.resolve(ctx, sqltext.Name{Name: name.Name}) // the entry has the text of the first schema that was read
	}
	if err != nil || len(candidates) == 0 {
		return false, err
	}
	names := detect.OnSearchPath([][]stats.RelationCandidate{slices.Clone(candidates)}, catalog.SearchPath)
	if len(names[0]) > 1 {
		if err := s.r.session.DescribeCandidates(ctx, names, catalog.Client, sqltext.TraitsOf(source.SQL, []sqltext.Name{name}).Names); err != nil {
			return false, err
		}
	}
	chosen := detect.TableEvidence{PagesIn: func([]stats.OID) float64 { return 0 }}.Usable(names[0])[0]
	if name.Schema == "" && !slices.Contains(catalog.SearchPath, chosen.Schema) {
		if isOwn && !source.Normalized {
			return false, nil
		}
		catalog.SearchPath = append(catalog.SearchPath, chosen.Schema)
	}
	return true, s.r.addDefinitions(ctx, catalog, chosen)
}

func isSystem(name sqltext.Name) bool {
	return name.Schema == "pg_catalog" || name.Schema == "information_schema" || (name.Schema == "" && strings.HasPrefix(name.Name, "pg_"))
}

// Takes reports whether a write could take a waiting row, given the columns that change when one is taken.
func Takes(w query.Write, states []string) bool { return write{Write: w}.takes(states) }
