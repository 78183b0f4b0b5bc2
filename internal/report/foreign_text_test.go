package report_test

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/document"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/rehearse"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// reportsWith puts a text wherever one from a database or a file can go.
func reportsWith(s string) (*report.Diagnosis, *report.Rehearsals) {
	list := []string{s}
	advice := advise.Advice{Table: s, InnerQuery: s, Notes: list, Causes: []advise.Cause{{Title: "Title", Evidence: s}}, Fix: &fix.Fix{
		Steps:   []fix.Step{{Kind: fix.Reindex, Table: sqltext.Name{Schema: s, Name: s}, Name: s}},
		Changes: []fix.Change{{From: s, To: s}}, Remarks: list, Conditions: list, Costs: list, Upkeep: list,
		Proof: &fix.Proof{Status: fix.ProvedInPart, StillFails: list, Tried: []fix.Trial{{Change: s, Error: s}}},
	}}
	f := advised(advice)
	f.DatabaseName, f.RoleName, f.Text.Redacted = s, s, s
	f.Source = monitor.TableSource{Table: s, Schemas: []string{s, s}, Rivals: list, OtherText: true}
	f.Relations[0].Schema, f.Relations[0].Table, f.Relations[0].Index = s, s, s
	r := watched(f)
	r.Warnings = list
	return report.Watched(s, r, nil), report.Rehearsed(&rehearse.Result{Polls: []*rehearse.Poll{{
		File: s, SQL: "SELECT " + sqltext.QuoteName(s), Table: s, Err: errors.New(s), Assumptions: list, Advice: &advice,
		Rehearsals: []*rehearse.Rehearsal{{Name: rehearse.OtherQueue, Column: s, Outcome: rehearse.Failed, Summary: s}},
	}, {
		File: s, Question: &rehearse.Question{Text: s, Answers: []rehearse.Answer{{Reading: s, Outcome: rehearse.Passed, Declaration: s}}},
	}}, PassedOver: []rehearse.PassedOver{{Name: s, Reason: rehearse.Unreadable, Detail: s}}, Unseen: list}, rehearse.Options{})
}

// elements counts all but the text in a document's Markdown, as GitHub reads it.
func elements(d *document.Document) map[string]int {
	counts := map[string]int{}
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader([]byte(d.Markdown())))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && n.Kind() != ast.KindText {
			counts[n.Kind().String()]++
		}
		return ast.WalkContinue, nil
	})
	return counts
}

func TestForeignTextStaysText(t *testing.T) {
	pieces := []string{
		"a", "ä", " ", "\n", "\r", "\t", "\x00", "\xff", "\x1b[2J", "\u009b", "\u202e", "\u2028", "%s", "`", "```", "~~~", "*", "**", "_", "# ", "- ", "> ", "|", `\`, `"`, "'",
		"<b>", "</failure>", "]]>", "<!--", "&amp;", "[a](b)", "![a](b)", "http://a.example", "www.a.example", "a@b.example", "---", "===",
	}
	plainDiagnosis, plainRehearsals := reportsWith("a")
	want := []map[string]int{elements(plainDiagnosis.Document()), elements(plainRehearsals.Document())}
	check := func(t rapid.TB, s string) {
		if strings.TrimSpace(s) == "" || s[0] == ' ' { // no paragraph is blank, or starts with a space
			s = "a" + s
		}
		d, r := reportsWith(s)
		for n, laidOut := range []*document.Document{d.Document(), r.Document()} {
			for _, layout := range []string{laidOut.Text(false), laidOut.Markdown()} {
				controls := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl) }
				if !utf8.ValidString(layout) || strings.ContainsFunc(layout, controls) || strings.Contains(layout, "(MISSING)") {
					t.Fatalf("not plain text: %q", layout)
				}
			}
			if got := elements(laidOut); !maps.Equal(got, want[n]) {
				t.Fatalf("got the elements %v, want %v in\n%s", got, want[n], laidOut.Markdown())
			}
		}
		if got, err := readJUnit(r); err != nil || len(got.Suites) != 3 || got.Suites[0].Name != r.Polls[0].File || len(got.Suites[0].Failed) != 1 {
			t.Fatalf("JUnit reads back as %+v, %v", got, err)
		}
	}
	for _, piece := range pieces {
		check(t, piece)
	}
	rapid.Check(t, func(t *rapid.T) {
		check(t, strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 2, 6).Draw(t, "pieces"), ""))
	})
}
