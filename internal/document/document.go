// Package document lays a report out for a terminal or as Markdown. Whatever
// it is given stays text: no escape sequence or markup gets through.
package document

import (
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Tone colours a heading or a status on a terminal.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Good
	Caution
	Bad
)

type blockKind int

const (
	heading blockKind = iota
	subheading
	paragraph
	item
	code
	yaml
)

type block struct {
	kind  blockKind
	tone  Tone
	label string
	text  string
}

// A Document is a report being put together.
type Document struct{ blocks []block }

func (d *Document) add(b block, format string, args []any) {
	b.text = fmt.Sprintf(format, args...)
	d.blocks = append(d.blocks, b)
}

// Heading starts a section.
func (d *Document) Heading(tone Tone, format string, args ...any) {
	d.add(block{kind: heading, tone: tone}, format, args)
}

// Subheading starts a part of a section.
func (d *Document) Subheading(format string, args ...any) {
	d.add(block{kind: subheading}, format, args)
}

// Paragraph adds prose.
func (d *Document) Paragraph(format string, args ...any) { d.add(block{kind: paragraph}, format, args) }

// Item adds an item of a list.
func (d *Document) Item(format string, args ...any) { d.Status(Plain, "", format, args...) }

// Status adds an item of a list, with a label such as "ok".
func (d *Document) Status(tone Tone, label, format string, args ...any) {
	d.add(block{kind: item, tone: tone, label: label}, format, args)
}

// SQL adds statements to be read or pasted.
func (d *Document) SQL(statements ...string) {
	for _, statement := range statements {
		d.blocks = append(d.blocks, block{kind: code, text: statement})
	}
}

// YAML adds lines to be pasted into a file. They are neither wrapped nor indented.
func (d *Document) YAML(text string) {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = sqltext.Printable(line)
	}
	d.blocks = append(d.blocks, block{kind: yaml, text: strings.Join(lines, "\n")})
}
