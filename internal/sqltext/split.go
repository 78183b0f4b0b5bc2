package sqltext

// Split returns the statements of a text, without their semicolons and the comments around them.
func Split(sql string) []string {
	var statements []string
	start, end := -1, 0
	for _, token := range append(Tokens(sql), Token{Text: ";"}) {
		switch {
		case token.Text != ";":
			if start < 0 {
				start = token.Start
			}
			end = token.End()
		case start >= 0:
			statements, start = append(statements, sql[start:end]), -1
		}
	}
	return statements
}
