package sqltext

// Matches reports whether n, as a statement writes it, can stand for a qualified name.
func (n Name) Matches(qualified Name) bool {
	return n.Name == qualified.Name && (n.Schema == "" || n.Schema == qualified.Schema)
}

// String writes the name for a person to read and paste.
func (n Name) String() string {
	if n.Schema == "" {
		return QuoteName(n.Name)
	}
	return QuoteName(n.Schema) + "." + QuoteName(n.Name)
}
