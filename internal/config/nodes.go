package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The tree is walked by hand because the library's own errors quote values, which may be passwords.

type (
	field  func(*yaml.Node) error
	fields map[string]field
)

type entry struct {
	key   string
	value *yaml.Node
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

var quoted = regexp.MustCompile(`'[^']{2,}'|"[^"]{2,}"|` + "`.*`")

func syntaxError(err error) error {
	message := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "").Replace(err.Error())
	return errors.New(quoted.ReplaceAllString(message, "…"))
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool { return resolve(node).ShortTag() == "!!null" }

// entriesOf returns a mapping's entries in the file's order, with those merged in by "<<".
func entriesOf(node *yaml.Node, what string) ([]entry, error) {
	if isNull(node) {
		return nil, nil
	}
	if resolve(node).Kind != yaml.MappingNode {
		return nil, errorAt(node, "%s must be a mapping, written as key: value", what)
	}
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		return nil, syntaxError(err)
	}
	var entries []entry
	for key := range values {
		entries = append(entries, entry{key, new(values[key])})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.value.Line-b.value.Line, a.value.Column-b.value.Column) })
	return entries, nil
}

func readMapping(node *yaml.Node, what string, known fields) error {
	entries, err := entriesOf(node, what)
	for _, e := range entries {
		read, ok := known[e.key]
		if !ok {
			return unknownKey(resolve(node), e, what, known)
		}
		if err := read(e.value); err != nil {
			return err
		}
	}
	return err
}

func unknownKey(mapping *yaml.Node, e entry, what string, known fields) error {
	at, name := e.value, ""
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == e.key {
			at = mapping.Content[i]
		}
	}
	// Between braces, a comma in a password starts what looks like a key.
	if mapping.Style&yaml.FlowStyle == 0 || !isNull(e.value) {
		if labelName.MatchString(strings.NewReplacer("-", "", ".", "").Replace(e.key)) {
			name = fmt.Sprintf(" %q", e.key)
		}
	}
	return errorAt(at, "unknown key%s in %s; the keys are %s", name, what, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}

func readList(node *yaml.Node, what string, item field) error {
	if isNull(node) {
		return nil
	}
	if resolve(node).Kind != yaml.SequenceNode {
		return errorAt(node, `%s must be a list, each item after "- " or all in [brackets]`, what)
	}
	for _, element := range resolve(node).Content {
		if err := item(element); err != nil {
			return err
		}
	}
	return nil
}

func text(name string, target *string) field {
	return func(node *yaml.Node) error {
		if isNull(node) || resolve(node).Kind != yaml.ScalarNode {
			return errorAt(node, "%s must be text; put it in quotes if it has special characters", name)
		}
		*target = resolve(node).Value
		return nil
	}
}

func boolean(name string, target *bool) field {
	return func(node *yaml.Node) error {
		if isNull(node) || node.Decode(target) != nil {
			return errorAt(node, "%s must be true or false", name)
		}
		return nil
	}
}

func count(name string, target *int) field {
	return func(node *yaml.Node) error {
		if resolve(node).ShortTag() != "!!int" || node.Decode(target) != nil || *target < 0 {
			return errorAt(node, "%s must be a whole number, 0 (no limit) or more", name)
		}
		return nil
	}
}
