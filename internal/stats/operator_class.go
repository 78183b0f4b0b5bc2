package stats

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// An OperatorClass is a row of pg_opclass, with its search operators from pg_amop.
type OperatorClass struct {
	Method    string
	Name      sqltext.Name
	Default   bool
	Operators []string
	// Extension, if not nil, must be created before the class exists.
	Extension *AvailableExtension
}

// An AvailableExtension is on the server, and can be created in a schema.
type AvailableExtension struct{ Name, Schema string }

// Trigrams returns the class that pg_trgm would bring. No catalog has it before the extension is created.
func Trigrams(schema string) OperatorClass {
	return OperatorClass{
		Method: "gin", Name: sqltext.Name{Schema: schema, Name: "gin_trgm_ops"},
		Operators: []string{"~~", "~~*", "~", "~*"}, Extension: &AvailableExtension{"pg_trgm", schema},
	}
}

// OperatorClasses has the classes that take each type, by pg_type.typname, in order of preference.
type OperatorClasses map[string][]OperatorClass

// Serving returns the first class of one of the methods that can search a type by an operator, or nil.
func (c OperatorClasses) Serving(typeName, operator string, methods ...string) *OperatorClass {
	for _, class := range c[typeName] {
		if slices.Contains(methods, class.Method) && slices.Contains(class.Operators, operator) {
			return &class
		}
	}
	return nil
}

// Lacks reports whether a type is known to have no default class for a method.
func (c OperatorClasses) Lacks(typeName, method string) bool {
	classes, known := c[typeName]
	return known && !slices.ContainsFunc(classes, func(class OperatorClass) bool { return class.Method == method && class.Default })
}

// Named returns the class of an index's key, or nil. An empty name stands for the default.
func (c OperatorClasses) Named(typeName, method, name string) *OperatorClass {
	for _, class := range c[typeName] {
		if class.Method == method && (class.Name.Name == name || (name == "" && class.Default)) {
			return &class
		}
	}
	return nil
}
