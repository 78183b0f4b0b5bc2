package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/alecthomas/kingpin/v2"
	"golang.org/x/term"

	"github.com/pgflatline/pgflatline/internal/document"
)

// A printable is a report. It is printed as JSON as it is, and otherwise as its document.
type printable interface{ Document() *document.Document }

// formatFlag returns the function that prints a report in the chosen format.
func formatFlag(cmd *kingpin.CmdClause) func(io.Writer, printable) error {
	var format string
	parsedFlag(cmd, "format", "text, json or markdown.", "text", "text, json or markdown", &format, func(text string) (string, error) {
		if !slices.Contains([]string{"text", "json", "markdown"}, text) {
			return "", os.ErrInvalid
		}
		return text, nil
	})
	return func(w io.Writer, r printable) (err error) {
		switch format {
		case "json":
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			return encoder.Encode(r)
		case "markdown":
			_, err = fmt.Fprint(w, r.Document().Markdown())
		default:
			_, err = fmt.Fprint(w, r.Document().Text(showsColour(w)))
		}
		return err
	}
}

func showsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
