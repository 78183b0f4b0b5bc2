package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func anchorsOf(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksLeadSomewhereAndTheREADMEListsEveryPage(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	if len(pages) == 0 {
		t.Fatal("docs/ has no pages")
	}
	for _, page := range pages {
		if !strings.Contains(readFile(t, "README.md"), "]("+page+")") {
			t.Errorf("README.md does not list %s", page)
		}
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(readFile(t, "docs/README.md"), "]("+name+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
	for _, page := range append(pages, "README.md") {
		for _, link := range relativeLink.FindAllStringSubmatch(readFile(t, page), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), link[1]), link[2]
			if link[1] == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(readFile(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}
