package demo

import (
	"fmt"
	"io"
	"strings"

	"github.com/pgflatline/pgflatline/internal/human"
)

const (
	width      = 80
	indent     = "   "
	labelWidth = 10
)

// A narrator lays the story out in numbered steps.
type narrator struct {
	out   io.Writer
	steps int
	// midLine is set while a progress line is unfinished.
	midLine bool
}

func (n *narrator) step(format string, args ...any) {
	if n.steps++; n.steps > 1 {
		fmt.Fprintln(n.out)
	}
	fmt.Fprintf(n.out, "%d. %s\n", n.steps, fmt.Sprintf(format, args...))
}

func (n *narrator) say(format string, args ...any) {
	fmt.Fprintln(n.out, human.Wrap(fmt.Sprintf(format, args...), indent, width))
}

// quote writes text that has been laid out elsewhere.
func (n *narrator) quote(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(n.out, strings.TrimRight(indent+line, " \n"))
	}
}

// fact writes a labelled line, its continuation lined up under the text.
func (n *narrator) fact(label, format string, args ...any) {
	margin := indent + strings.Repeat(" ", labelWidth)
	text := human.Wrap(fmt.Sprintf(format, args...), margin, width)
	fmt.Fprintf(n.out, "%s%-*s%s\n", indent, labelWidth, label, strings.TrimPrefix(text, margin))
}

// progress only ever appends, so that it reads the same in a log as on a terminal.
func (n *narrator) progress(done, total int) {
	separator := " "
	if !n.midLine {
		separator = indent
	}
	fmt.Fprintf(n.out, "%s%d%%", separator, 100*done/total)
	if n.midLine = done < total; !n.midLine {
		fmt.Fprintln(n.out)
	}
}
