package sqltext

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var bareName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// quotedKeywords are those that pg_get_keywords() does not list as unreserved in some supported version.
var quotedKeywords = strings.Fields(`all analyse analyze and any array as asc asymmetric authorization between bigint binary
	bit boolean both case cast char character check coalesce collate collation column concurrently constraint create cross
	current_catalog current_date current_role current_schema current_time current_timestamp current_user dec decimal default
	deferrable desc distinct do else end except exists extract false fetch float for foreign freeze from full grant greatest
	group grouping having ilike in initially inner inout int integer intersect interval into is isnull join json json_array
	json_arrayagg json_exists json_object json_objectagg json_query json_scalar json_serialize json_table json_value lateral
	leading least left like limit localtime localtimestamp merge_action national natural nchar none normalize not notnull
	null nullif numeric offset on only or order out outer overlaps overlay placing position precision primary real references
	returning right row select session_user setof similar smallint some substring symmetric system_user table tablesample then
	time timestamp to trailing treat trim true union unique user using values varchar variadic verbose when where window with
	xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable`)

// QuoteName writes an identifier for a person to read and paste: quoted only if
// it has to be, and with control characters escaped the way SQL escapes them.
func QuoteName(name string) string {
	if bareName.MatchString(name) && !slices.Contains(quotedKeywords, name) {
		return name
	}
	return quoteWith(`"`, name, false)
}

// QuoteLiteral writes a string constant that means the same whatever standard_conforming_strings is.
func QuoteLiteral(text string) string { return quoteWith(`'`, text, true) }

func quoteWith(mark, text string, literal bool) string {
	text = strings.ReplaceAll(text, mark, mark+mark)
	if Printable(text) == text && (!literal || !strings.Contains(text, `\`)) {
		return mark + text + mark
	}
	prefix, escape := "U&", `\%04X`
	if literal {
		prefix, escape = "E", `\u%04X`
	}
	var quoted strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch char := text[:size]; {
		case r == '\\':
			quoted.WriteString(`\\`)
		case r == utf8.RuneError && size == 1:
			quoted.WriteString(Printable(char))
		case Printable(char) != char:
			fmt.Fprintf(&quoted, escape, r)
		default:
			quoted.WriteString(char)
		}
		text = text[size:]
	}
	return prefix + mark + quoted.String() + mark
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Array writes strings as an array's input function takes them.
func Array(elements []string) string {
	quoted := make([]string, len(elements))
	for i, element := range elements {
		quoted[i] = `"` + arrayEscaper.Replace(element) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}
