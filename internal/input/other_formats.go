package input

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const pasteStatement = "paste the statement of its message into a file, and give its parameters with --param"

var (
	errArchive = errors.New("it is an archive of pg_dump, not a statement: load it into a database with pg_restore, and give a file with the poll")
	errSchema  = errors.New("it is a schema dump or a migration, not a query: load it into a database with psql -f, and give a file with the poll")
	errCSVLog  = errors.New("it is a server's log in the csvlog format: " + pasteStatement)
	errJSONLog = errors.New("it is a server's log in the jsonlog format: " + pasteStatement)
	errCSV     = errors.New("it is a CSV file, not SQL: paste one statement into a file; or, for the statements in pg_stat_statements, " +
		"run pgflatline rehearse --observed on a test database, or pgflatline diagnose on a live one")
)

// otherFormat says what a file is, if it is of a kind that people mistake for a poll's. The text may be only the file's start.
func otherFormat(text string) error {
	switch {
	case strings.HasPrefix(text, "PGDMP"), strings.HasPrefix(text, "toc.dat\x00"):
		return errArchive
	case isJSONLog(text):
		return errJSONLog
	case isCSVLog(text):
		return errCSVLog
	case isLog(text):
		return nil
	case isCSV(text, ','), isCSV(text, ';'), isCSV(text, '\t'):
		return errCSV
	case isSchema(text):
		return errSchema
	}
	return nil
}

func isJSONLog(text string) bool {
	var entry struct {
		Severity string `json:"error_severity"`
	}
	return json.NewDecoder(strings.NewReader(text)).Decode(&entry) == nil && entry.Severity != ""
}

func isCSVLog(text string) bool {
	const fewestColumns, severityColumn = 22, 11
	record, err := csv.NewReader(strings.NewReader(text)).Read()
	return err == nil && len(record) >= fewestColumns && isSeverity(record[severityColumn])
}

// isCSV wants records of one width, in a text that does not start as SQL does.
func isCSV(text string, separator rune) bool {
	const enough = 20
	text = strings.TrimSpace(text)
	first := firstToken(text)
	if first.Start > 0 || first.Text == `\` || strings.HasSuffix(text, ";") || (startsStatement(text) && !strings.HasPrefix(text[first.End():], ",")) {
		return false
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	records := 0
	for ; records < enough && reader.InputOffset() < int64(len(text)); records++ {
		if _, err := reader.Read(); err != nil {
			return false
		}
	}
	// One column, or one record, is told from a misspelt statement by its quotes.
	quoted := strings.HasPrefix(text, `"`) || strings.Contains(text, "\n\"") || strings.Contains(text, string(separator)+`"`)
	return (records > 1 && reader.FieldsPerRecord > 1) || (quoted && (records > 1 || reader.FieldsPerRecord > 1))
}

var (
	psqlLine = regexp.MustCompile(`(?m)^\\.*$`)
	// dumpPreamble is how pg_dump empties the search_path. What follows it may hold rows, as COPY or as INSERT.
	dumpPreamble = regexp.MustCompile(`^SELECT pg_catalog\.set_config\('search_path', '', false\)$`)
	definitions  = []string{"create", "alter"}
)

// isSchema reports whether pg_dump wrote the text, or it defines something and has no query.
func isSchema(text string) (defines bool) {
	for _, p := range split(psqlLine.ReplaceAllString(text, ""), 1) {
		switch kind := sqltext.KindOf(p.sql); {
		case dumpPreamble.MatchString(p.sql):
			return true
		case p.sql == "":
		case p.style == sqlcStyle, kind != sqltext.Utility && kind != sqltext.Call:
			return false
		case slices.ContainsFunc(definitions, firstToken(p.sql).Is):
			defines = true
		}
	}
	return defines
}
