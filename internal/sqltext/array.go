package sqltext

import "strings"

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Array writes strings as an array's input function takes them.
func Array(elements []string) string {
	quoted := make([]string, len(elements))
	for i, element := range elements {
		quoted[i] = `"` + arrayEscaper.Replace(element) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}
