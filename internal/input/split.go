package input

import (
	"regexp"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// A nameStyle is a way to name a query in a comment.
type nameStyle int

const (
	unnamed    nameStyle = iota
	sqlcStyle            // -- name: NextJobs :many
	yesqlStyle           // -- name: next-jobs, as aiosql and goyesql have it too, and HugSQL's -- :name next-jobs
	dashStyle            // -- next_jobs --
)

const queryName = `([A-Za-z[:^ascii:]_][\w[:^ascii:].-]{0,127})`

var (
	nameComments = [...]*regexp.Regexp{
		sqlcStyle:  regexp.MustCompile(`^(?:--|/\*)\s*name:\s*` + queryName + `\s+:[a-z]+\s*(?:\*/)?$`),
		yesqlStyle: regexp.MustCompile(`^--\s*(?:name\s*:|:name\s)\s*` + queryName + `(?:\([^()]*\))?[!<*^$#?]*(?:\s+:\S+)*\s*$`),
		dashStyle:  regexp.MustCompile(`^-- ` + queryName + ` --\s*$`),
	}
	nameLine        = regexp.MustCompile(`\n-- name: ` + queryName + `\S*(?: :[a-z]+)?[ \r]*\n`)
	rehearseComment = regexp.MustCompile(`(?is)^(?:--|/\*)\s*rehearse:\s*(.*?)\s*(?:\*/)?$`)
)

// A comment is one that begins with "rehearse:".
type comment struct {
	assignment string
	line       int
}

// A piece is the text of a statement, with the comments before it and in it. The last piece may have only comments.
type piece struct {
	sql      string
	line     int
	name     string
	style    nameStyle
	comments []comment
}

type splitter struct {
	text   string
	pieces []piece
	// open is the piece that is being read, from start to end. It has no token while end is 0.
	open       piece
	start, end int
	// loose are the comments since the last token.
	loose []comment
	// line is that of the next token, and lastLine that on which the last token ended.
	line, lastLine  int
	first, previous sqltext.Token
	// parentheses and blocks count what is open in a CREATE, whose rule or BEGIN ATOMIC may hold semicolons.
	parentheses, blocks int
}

// split cuts a text, which starts on the given line, at semicolons and at the names of queries.
func split(text string, line int) []piece {
	s := splitter{text: text, line: line}
	for lexer, offset := sqltext.NewLexer(text), 0; ; {
		token, more := lexer.Next()
		if !more {
			break
		}
		token.Start += offset
		// A quote that one named query leaves open must not swallow the next.
		if s.open.style != unnamed && strings.ContainsAny(token.Text[:1], `'"`) {
			if at := nameLine.FindStringIndex(token.Text); at != nil {
				token.Text = token.Text[:at[0]]
				lexer, offset = sqltext.NewLexer(text[token.End():]), token.End()
			}
		}
		s.read(token)
		s.line += strings.Count(token.Text, "\n")
		if token.Type != sqltext.Space && token.Type != sqltext.Comment {
			s.lastLine = s.line
		}
	}
	s.finish()
	if len(s.loose) > 0 {
		s.pieces = append(s.pieces, piece{comments: s.loose})
	}
	return s.pieces
}

func (s *splitter) read(token sqltext.Token) {
	switch {
	case token.Type == sqltext.Space:
	case token.Type == sqltext.Comment:
		s.readComment(token)
	case token.Is(";") && s.parentheses <= 0 && s.blocks == 0:
		if s.end > 0 {
			s.open.comments, s.loose = append(s.open.comments, s.loose...), nil
		}
		s.finish()
	default:
		if s.end == 0 {
			s.start, s.open.line, s.first = token.Start, s.line, token
		}
		s.open.comments, s.loose = append(s.open.comments, s.loose...), nil
		if s.first.Is("create") {
			s.nest(token)
		}
		s.end, s.previous = token.End(), token
	}
}

func (s *splitter) nest(token sqltext.Token) {
	switch {
	case token.Is("("):
		s.parentheses++
	case token.Is(")"):
		s.parentheses--
	case token.Is("atomic") && s.previous.Is("begin"), token.Is("case") && s.blocks > 0:
		s.blocks++
	case token.Is("end") && s.blocks > 0:
		s.blocks--
	}
}

func (s *splitter) readComment(token sqltext.Token) {
	sharesLine := s.line == s.lastLine
	if match := rehearseComment.FindStringSubmatch(token.Text); match != nil {
		owner := &s.loose
		if sharesLine && s.end > 0 {
			owner = &s.open.comments
		} else if sharesLine && len(s.pieces) > 0 {
			owner = &s.pieces[len(s.pieces)-1].comments
		}
		*owner = append(*owner, comment{match[1], s.line})
		return
	}
	for style := sqlcStyle; style <= dashStyle && !sharesLine; style++ {
		match := nameComments[style].FindStringSubmatch(token.Text)
		if match == nil {
			continue
		}
		if s.end > 0 && s.endsQuery(style, token) {
			s.finish()
		}
		// A query's description may look like a name of a looser style.
		if s.end == 0 && (s.open.style == unnamed || style <= s.open.style) {
			s.open.name, s.open.style = match[1], style
		}
		return
	}
}

// endsQuery tells the next query's name, where a semicolon is missing, from a remark in the middle of a statement.
func (s *splitter) endsQuery(style nameStyle, name sqltext.Token) bool {
	switch {
	case style == sqlcStyle:
		return true
	case style != s.open.style || !startsStatement(s.text[name.End():]):
		return false
	case style == yesqlStyle:
		return true
	}
	sql, _ := sqltext.NumberPlaceholders(s.text[s.start:s.end])
	return query.Parses(sql)
}

func (s *splitter) finish() {
	if s.end > 0 {
		s.open.sql = s.text[s.start:s.end]
		s.pieces = append(s.pieces, s.open)
		s.open, s.end, s.parentheses, s.blocks = piece{}, 0, 0, 0
	}
}

// firstToken is the first that is no space or comment, or the zero Token.
func firstToken(text string) sqltext.Token {
	for token := range sqltext.AllTokens(text) {
		if token.Type != sqltext.Space && token.Type != sqltext.Comment {
			return token
		}
	}
	return sqltext.Token{}
}

func startsStatement(text string) bool {
	first := firstToken(text)
	return first.Is("with") || first.Is("(") || sqltext.KindOf(first.Text) != sqltext.Unknown
}
