package input

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	severities = `DEBUG|INFO|NOTICE|WARNING|ERROR|LOG|FATAL|PANIC`
	// logLabel follows log_line_prefix, which may be anything. With log_error_verbosity = verbose, a SQLSTATE comes next.
	logLabel = `(` + severities + `|DETAIL|HINT|QUERY|CONTEXT|LOCATION|STATEMENT|BACKTRACE): {1,2}(?:[0-9A-Z]{5}: )?`
	// statementLead is what log_statement and log_min_duration_statement write before a statement.
	statementLead = `(?:duration: [\d.]+ ms +)?(?:statement|(?:execute fetch from|execute|bind|parse) [^\n]*?): `
)

var (
	labelledLine   = regexp.MustCompile(`(?m)^(?:[^\t\n][^\n]*?)??` + logLabel)
	isSeverity     = regexp.MustCompile(`^(?:` + severities + `)$`).MatchString
	loggedSQL      = regexp.MustCompile(`^` + statementLead)
	unlabelledSQL  = regexp.MustCompile(`^\s*(?:duration: [\d.]+ ms +\w|statement: |(?:execute|bind|parse) \S+: )`)
	parametersLead = regexp.MustCompile(`(?m)(?:\A[Pp]arameters|^(?:unnamed portal|portal ".*") with parameters): `)
	loggedValue    = regexp.MustCompile(`^\$(\d+) = (NULL|'(?:[^']|'')*')(, )?`)
)

// isLog looks for a label such as "LOG:" that is not in a comment or a literal of a SQL file.
func isLog(text string) bool {
	if unlabelledSQL.MatchString(text) {
		return true
	}
	lexer, token := sqltext.NewLexer(text), sqltext.Token{}
	isSQL := startsStatement(text) || firstToken(text).Text == `\`
	for _, at := range labelledLine.FindAllStringSubmatchIndex(text, -1) {
		for token.End() <= at[2] {
			token, _ = lexer.Next()
		}
		// The server writes two spaces. With those, a quote in a log's prefix or a prefix that starts as SQL does is no reason for doubt.
		exact, quoted := strings.Contains(text[at[3]:at[1]], "  "), token.Type == sqltext.String || token.Type == sqltext.QuotedName
		if token.Type != sqltext.Comment && text[at[0]] != '\\' && ((exact && !quoted) || (!isSQL && (exact || !quoted))) {
			return true
		}
	}
	return false
}

// A logField is a labelled line with those that continue it.
type logField struct {
	label string
	lines []string
	line  int
	// comments are the user's, from before the field.
	comments []comment
}

func (f logField) text() string { return strings.Join(f.lines, "\n") }

// logEntries groups the fields of each message. after are the user's comments below the last.
func logEntries(text string) (entries [][]logField, after []comment) {
	// A lone CRLF is a part of a value.
	if strings.Count(text, "\r\n") == strings.Count(text, "\n") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	var open *logField
	for i, line := range strings.Split(text, "\n") {
		if open == nil && unlabelledSQL.MatchString(line) {
			line = "LOG:  " + strings.TrimLeft(line, " \t")
		}
		if match := rehearseComment.FindStringSubmatch(line); match != nil {
			after = append(after, comment{match[1], i + 1})
		} else if match := labelledLine.FindStringSubmatch(line); match != nil {
			if open == nil || isSeverity(match[1]) {
				entries = append(entries, nil)
			}
			entry := &entries[len(entries)-1]
			*entry = append(*entry, logField{match[1], []string{line[len(match[0]):]}, i + 1, after})
			open, after = &(*entry)[len(*entry)-1], nil
		} else if open != nil {
			// The server puts a tab after each line break, but pasting may have lost it.
			open.lines = append(open.lines, strings.TrimPrefix(line, "\t"))
		}
	}
	return entries, after
}

// readLog returns each statement once, though the server logs its parse, its bind and every run. The first values count.
func readLog(text string) ([]statement, error) {
	var s script
	seen := map[string]int{}
	entries, after := logEntries(text)
	for _, entry := range entries {
		for _, field := range entry {
			s.add(piece{comments: field.comments})
		}
		sql, line := statementOf(entry)
		values, err := valuesOfEntry(entry)
		for _, p := range split(sql, line) {
			count := len(s.statements)
			if s.add(p); len(s.statements) == count {
				continue
			}
			added := &s.statements[count]
			if added.Private, added.Logged = true, values; added.err == nil {
				added.err = err
			}
			at, repeated := seen[added.SQL]
			if !repeated {
				seen[added.SQL] = count
				continue
			}
			first := &s.statements[at]
			if first.comments = append(first.comments, added.comments...); first.Logged == nil && (values != nil || err != nil) {
				first.Logged, first.err = values, added.err
			}
			s.statements = s.statements[:count]
		}
	}
	if len(s.statements) == 0 {
		return nil, errors.New(`it is a part of a server's log, but has no statement: paste an entry with "statement:", "execute" or "STATEMENT:", and its DETAIL line`)
	}
	s.add(piece{comments: after})
	return s.end(), nil
}

func statementOf(entry []logField) (sql string, line int) {
	for _, field := range entry {
		text := field.text()
		if lead := loggedSQL.FindString(text); field.label == "LOG" && lead != "" {
			return text[len(lead):], field.line
		}
		if field.label == "STATEMENT" {
			return text, field.line
		}
	}
	return "", 0
}

// valuesOfEntry reads them from DETAIL, or after an error, from CONTEXT.
func valuesOfEntry(entry []logField) ([]query.Value, error) {
	for _, field := range entry {
		text := field.text()
		if at := parametersLead.FindStringIndex(text); at != nil && (field.label == "CONTEXT" || (field.label == "DETAIL" && at[0] == 0)) {
			return loggedValues(text[at[1]:])
		}
	}
	return nil, nil
}

func loggedValues(text string) (values []query.Value, err error) {
	for more := true; more; {
		match := loggedValue.FindStringSubmatch(text)
		if match == nil || match[1] != strconv.Itoa(len(values)+1) {
			return nil, errLoggedValues
		}
		value := valueOf(match[2])
		if strings.HasSuffix(value.Text, "...") {
			value = query.Value{Unknown: true}
		}
		values, text, more = append(values, value), text[len(match[0]):], match[3] != ""
	}
	if rest, _, _ := strings.Cut(text, "\n"); strings.TrimSpace(rest) != "" {
		return nil, errLoggedValues
	}
	return values, nil
}

var errLoggedValues = errors.New(`the log entry's parameters do not read "$1 = 'VALUE', $2 = NULL" to their end: paste the whole entry`)
