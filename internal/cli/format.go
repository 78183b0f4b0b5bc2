package cli

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"golang.org/x/term"

	"github.com/pgflatline/pgflatline/internal/document"
)

// A printable is a report. It is printed as JSON as it is, and otherwise as its document.
type printable interface{ Document() *document.Document }

// formats are the values of --format.
var formats = map[string]func(io.Writer, printable) error{
	"text": func(w io.Writer, r printable) error {
		_, err := io.WriteString(w, r.Document().Text(showsColour(w)))
		return err
	},
	"markdown": func(w io.Writer, r printable) error {
		_, err := io.WriteString(w, r.Document().Markdown())
		return err
	},
	"json": func(w io.Writer, r printable) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	},
}

// formatFlag returns the function that prints a report in the chosen format.
func formatFlag(cmd *kingpin.CmdClause) func(io.Writer, printable) error {
	names := slices.Sorted(maps.Keys(formats))
	choices := strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
	var format string
	parsedFlag(cmd, "format", choices+".", "text", choices, &format, func(text string) (string, error) {
		if formats[text] == nil {
			return "", os.ErrInvalid
		}
		return text, nil
	})
	return func(w io.Writer, r printable) error { return formats[format](w, r) }
}

func showsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
