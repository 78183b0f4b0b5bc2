package sqltext

// Shorten cuts a line to maxBytes at a character's boundary, and marks the cut.
func Shorten(line string, maxBytes int) string { return shorten(line, maxBytes) }
