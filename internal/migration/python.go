package migration

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Go's escapes in a string are all Python's too.
var pythonString = strconv.Quote

var (
	pythonComment  = regexp.MustCompile(`(?m)#.*$`)
	pythonText     = regexp.MustCompile(`["']([^"']+)["']`)
	djangoLabel    = regexp.MustCompile(`(?m)^\s+label\s*(?::[^=\n]+)?=\s*["'](\w+)["']`)
	djangoNode     = regexp.MustCompile(`[(\[]\s*["'](\w+)["']\s*,\s*["']([^"']+)["']\s*,?\s*[)\]]`)
	djangoReplaces = regexp.MustCompile(`(?m)^\s+replaces\s*(?::[^=\n]+)?=\s*\[([^\]]*)\]`)
	alembicID      = regexp.MustCompile(`(?m)^revision\s*(?::[^=\n]+)?=\s*["']([^"']+)["']`)
	alembicParents = regexp.MustCompile(`(?m)^down_revision\s*(?::[^=\n]+)?=\s*([(\[][^)\]]*|.*)`)
)

// modules returns the code of each Python file, by its name.
func (d Directory) modules() map[string]string {
	modules := map[string]string{}
	for _, f := range d.Files {
		if name, ok := strings.CutSuffix(f.Name, ".py"); ok {
			modules[name] = pythonComment.ReplaceAllString(f.Text, "")
		}
	}
	return modules
}

// headOf returns the one migration that is no other's parent, or "" if there is no migration.
func headOf(parents map[string][]string, merge string) (string, error) {
	heads := maps.Clone(parents)
	for _, names := range parents {
		for _, name := range names {
			delete(heads, name)
		}
	}
	switch names := slices.Sorted(maps.Keys(heads)); {
	case len(parents) == 0:
		return "", nil
	case len(names) == 1:
		return names[0], nil
	default:
		return "", fmt.Errorf("its migrations have %d heads (%s): join them with %s", len(names), strings.Join(names, ", "), merge)
	}
}

// djangoParents counts a squashed migration in the place of those that it replaces.
func djangoParents(modules map[string]string, label string) map[string][]string {
	nodes := func(code string) (names []string) {
		for _, match := range djangoNode.FindAllStringSubmatch(code, -1) {
			if match[1] == label {
				names = append(names, match[2])
			}
		}
		return names
	}
	parents, squashedInto := map[string][]string{}, map[string]string{}
	for name, code := range modules {
		for _, replaced := range nodes(djangoReplaces.FindString(code)) {
			squashedInto[replaced] = name
		}
	}
	for name, code := range modules {
		if !strings.Contains(code, "class Migration") || squashedInto[name] != "" {
			continue
		}
		parents[name] = nil
		for _, parent := range nodes(djangoReplaces.ReplaceAllString(code, "")) {
			parents[name] = append(parents[name], parent, squashedInto[parent])
		}
	}
	return parents
}

const djangoFile = `from typing import ClassVar

from django.db import migrations
from django.db.migrations.operations.base import Operation


class Migration(migrations.Migration):
    atomic: bool = False

    dependencies: ClassVar[list[tuple[str, str]]] = [%s]

    operations: ClassVar[list[Operation]] = [
        migrations.RunSQL(
            sql=[
%s            ],
            reverse_sql=[
%s            ],
        ),
    ]
`

func django(s script, dir Directory) (files []File, err error) {
	label := dir.Parent
	if match := djangoLabel.FindStringSubmatch(dir.AppConfig); match != nil {
		label = match[1]
	}
	modules := dir.modules()
	if _, ok := modules["apps"]; ok {
		return nil, errors.New("it is an application: give its migrations directory")
	}
	head, err := headOf(djangoParents(modules, label), "manage.py makemigrations --merge")
	if err != nil {
		return nil, err
	}
	var dependency string
	if head != "" {
		dependency = "(" + pythonString(label) + ", " + pythonString(head) + ")"
	}
	if _, ok := modules["__init__"]; !ok {
		files = append(files, File{Name: "__init__.py"})
	}
	last, _ := dir.latest()
	// A squashed migration's name also has the last number that it replaces.
	if _, rest, ok := strings.Cut(head, "_squashed_"); ok {
		if end, _ := (Directory{Files: []File{{Name: rest + "_"}}}).latest(); end.number > last.number {
			last = end
		}
	}
	const item = "                %s,\n"
	text := s.header("#") + fmt.Sprintf(djangoFile, dependency, each(s.up, item, pythonString), each(s.down, item, pythonString))
	return append(files, File{fmt.Sprintf("%04d_%s.py", last.number+1, s.slug), text}), nil
}

const alembicFile = `"""%s"""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op

revision: str = %s
down_revision: str | None = %s
branch_labels: str | None = None
depends_on: str | None = None


def upgrade() -> None:
    _run([
%s    ])


def downgrade() -> None:
    _run([
%s    ])


def _run(statements: list[str]) -> None:
    with op.get_context().autocommit_block():
        for statement in statements:
            # Unlike a plain string, DDL takes no colon for a parameter.
            op.execute(sa.DDL(statement.replace("%%", "%%%%")))
`

func alembic(s script, dir Directory) ([]File, error) {
	modules := dir.modules()
	if _, ok := modules["env"]; ok {
		return nil, errors.New("it has env.py: give the versions directory below it")
	}
	parents := map[string][]string{}
	for _, code := range modules {
		id := alembicID.FindStringSubmatch(code)
		if id == nil {
			continue
		}
		parents[id[1]] = nil
		if down := alembicParents.FindStringSubmatch(code); down != nil {
			for _, parent := range pythonText.FindAllStringSubmatch(down[1], -1) {
				parents[id[1]] = append(parents[id[1]], parent[1])
			}
		}
	}
	head, err := headOf(parents, "alembic merge heads")
	if err != nil {
		return nil, err
	}
	revision, parent := s.hash, "None"
	if head != "" {
		parent = pythonString(head)
	}
	// Alembic's own IDs have twelve hexadecimal digits, which can all be decimal by chance.
	if last, ok := parseVersion(head); ok && len(head) != 12 {
		revision = last.next(s.now).String()
	}
	const item = "        %s,\n"
	text := s.header("#") + fmt.Sprintf(alembicFile, s.slug, pythonString(revision), parent, each(s.up, item, pythonString), each(s.down, item, pythonString))
	return []File{{revision + "_" + s.slug + ".py", text}}, nil
}
