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
	"junit": func(w io.Writer, r printable) error {
		encoded, err := r.(interface{ JUnit() ([]byte, error) }).JUnit()
		if err == nil {
			_, err = w.Write(encoded)
		}
		return err
	},
}

// optionalFormats suit only some reports.
var optionalFormats = []string{"junit"}

// formatFlag returns the function that prints a report in the chosen format. also has the optional formats that it suits.
func formatFlag(cmd *kingpin.CmdClause, also ...string) func(io.Writer, printable) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(formats)), func(name string) bool { return slices.Contains(optionalFormats, name) && !slices.Contains(also, name) })
	choices := strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
	var format string
	parsedFlag(cmd, "format", choices+".", "text", choices, &format, func(text string) (string, error) {
		if !slices.Contains(names, text) {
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
