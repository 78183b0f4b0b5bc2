package report

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/rehearse"
)

var outcomeStyles = map[rehearse.Outcome]struct {
	tone           document.Tone
	label, verdict string
}{
	rehearse.Passed: {document.Good, "ok", "passed"}, rehearse.Failed: {document.Bad, "FAIL", "failed"}, rehearse.CannotTell: {document.Caution, "?", "cannot tell"},
	rehearse.Accepted: {document.Caution, "ok", "accepted"}, rehearse.Skipped: {document.Plain, "skip", ""}, rehearse.Sensitivity: {document.Caution, "note", ""},
}

// Document lays the rehearsals out, with the totals last, where a log ends.
func (r *Rehearsals) Document() *document.Document {
	d := &document.Document{}
	for _, p := range r.Polls {
		p.describe(d)
	}
	r.describeRest(d)
	if r.Error != "" {
		d.Heading(document.Bad, "Nothing was rehearsed")
		d.Paragraph("%s", r.Error)
		return d
	}
	tone, accepted := document.Good, ""
	if r.Count(rehearse.Passed)+r.Count(rehearse.Accepted) < len(r.Polls) {
		tone = document.Bad
	}
	if n := r.Count(rehearse.Accepted); n > 0 {
		accepted = fmt.Sprintf(" %d accepted,", n)
	}
	d.Heading(tone, "%s at %s and a limit of %s: %d passed,%s %d failed, %d cannot tell", human.Count(float64(len(r.Polls)), "poll"),
		human.Count(float64(r.Rows), "row"), human.Count(r.MaxPages, "page"), r.Count(rehearse.Passed), accepted, r.Count(rehearse.Failed), r.Count(rehearse.CannotTell))
	return d
}

// describeRest says what belongs to no poll.
func (r *Rehearsals) describeRest(d *document.Document) {
	if len(r.PassedOver) > 0 {
		d.Heading(document.Plain, "%s passed over", human.Count(float64(len(r.PassedOver)), "statement"))
		d.Paragraph("%s", r.passedOverText())
	}
	if len(r.Unseen) > 0 {
		d.Heading(document.Caution, "What could not be seen")
	}
	for _, line := range r.Unseen {
		d.Item("%s", line)
	}
	if len(r.Unused) > 0 {
		d.Heading(document.Caution, "Entries of the accept file that match no failure")
	}
	for _, entry := range r.Unused {
		d.Item("%s", entry.line())
	}
}

func (p Poll) describe(d *document.Document) {
	d.Heading(outcomeStyles[p.Outcome].tone, "%s: %s", p.File, outcomeStyles[p.Outcome].verdict)
	if p.Query != "" {
		d.SQL(p.Query)
	}
	for _, r := range p.Rehearsals {
		d.Status(outcomeStyles[r.Outcome].tone, outcomeStyles[r.Outcome].label, "%s", r.line())
	}
	if p.Error != "" {
		d.Status(document.Caution, "error", "%s", p.Error)
	}
	if p.Accepted != nil {
		p.Acceptance.describe(d)
	}
	if p.Question != nil {
		p.Question.describe(d)
	} else if p.Finding != nil {
		p.Finding.Conclusions(d)
	}
	list(d, "What was assumed", p.Assumptions)
	if p.Accepted == nil {
		p.Acceptance.describe(d)
	}
}

func (q *Question) describe(d *document.Document) {
	d.Subheading("A question")
	d.Paragraph("%s Add the lines of the right answer to the file that --queues.file names.", q.Text)
	for n, a := range q.Answers {
		d.Subheading("Answer %d (%s)", n+1, outcomeStyles[a.Outcome].verdict)
		d.Paragraph("%s", a.Reading)
		if a.Declaration != "" {
			d.YAML(strings.TrimSuffix(a.Declaration, "\n"))
		}
	}
}

func (r Rehearsal) line() string {
	line := r.title() + ": " + r.Summary + "."
	if r.PagesWithFix != nil {
		line += " With the fix: " + human.Count(*r.PagesWithFix, "page") + "."
	}
	return line
}

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuite struct {
	junitCounts
	Time  string      `xml:"time,attr"`
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit has a test suite for each poll, and a test case for each rehearsal.
func (r *Rehearsals) JUnit() ([]byte, error) {
	var all struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}
	all.Name = "pgflatline rehearse"
	for _, p := range r.Polls {
		all.Suites = append(all.Suites, p.junit())
	}
	if suite := r.junitRest(); suite.Tests > 0 {
		all.Suites = append(all.Suites, suite)
	}
	for _, suite := range all.Suites {
		all.Tests, all.Failures, all.Errors, all.Skipped = all.Tests+suite.Tests, all.Failures+suite.Failures, all.Errors+suite.Errors, all.Skipped+suite.Skipped
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	return []byte(xml.Header + string(encoded) + "\n"), err
}

// junitRest has at most one test case, for all that belongs to no poll.
func (r *Rehearsals) junitRest() junitSuite {
	const name = "Other statements"
	d := &document.Document{}
	r.describeRest(d)
	text := strings.TrimSpace(d.Text(false))
	suite, c := junitSuite{junitCounts: junitCounts{Name: name}, Time: "0.000"}, junitCase{Name: "Passed over", Class: name}
	switch {
	case r.Error != "":
		c.Error, suite.Errors = &junitProblem{r.Error, text}, 1
	case text != "":
		c.Skipped, suite.Skipped = &junitProblem{r.passedOverText(), text}, 1
	default:
		return suite
	}
	suite.Cases, suite.Tests = []junitCase{c}, 1
	return suite
}

func (p Poll) junit() junitSuite {
	d := &document.Document{}
	p.describe(d)
	whole := d.Text(false)
	suite := junitSuite{junitCounts: junitCounts{Name: p.File}, Time: fmt.Sprintf("%.3f", p.Seconds)}
	add := func(name string, outcome rehearse.Outcome, message string) {
		c := junitCase{Name: name, Class: p.File, File: p.File}
		switch outcome {
		case rehearse.Failed:
			c.Failure, suite.Failures = &junitProblem{message, whole}, suite.Failures+1
		case rehearse.CannotTell:
			c.Error, suite.Errors = &junitProblem{message, whole}, suite.Errors+1
		case rehearse.Skipped, rehearse.Accepted:
			c.Skipped, suite.Skipped = &junitProblem{Message: message}, suite.Skipped+1
		case rehearse.Passed, rehearse.Sensitivity:
			c.Output = message
		}
		suite.Cases, suite.Tests = append(suite.Cases, c), suite.Tests+1
	}
	for _, r := range p.Rehearsals {
		if r.Outcome == rehearse.Failed && p.Outcome != rehearse.Failed {
			r.Outcome = rehearse.Sensitivity // a CI system counts any failure against the poll
		}
		add(r.title(), r.Outcome, r.line())
	}
	if p.Accepted != nil {
		add("Accepted", rehearse.Accepted, p.Accepted.Terms())
	}
	if p.Question != nil {
		add("Question", rehearse.CannotTell, p.Question.Text)
	}
	if p.Error != "" {
		add("Rehearsal", rehearse.CannotTell, p.Error)
	}
	return suite
}
