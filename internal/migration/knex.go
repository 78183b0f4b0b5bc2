package migration

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
)

var esModule = regexp.MustCompile(`(?m)^\s*export\s`)

func javaScriptString(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSpace(quoted.String())
}

const knexRun = `
// The driver gets the SQL as it is, since knex.raw takes a question mark for a binding.
async function run(%s) {
  const connection = await knex.client.acquireConnection();
  try {
    for (const statement of statements) {
      await connection.query(statement);
    }
  } finally {
    await knex.client.releaseConnection(connection);
  }
}
`

// knex follows the latest migration's language and kind of module.
func knex(s script, dir Directory) ([]File, error) {
	_, last := dir.latest()
	extension, export, imports, knexType, listType := path.Ext(last.Name), "exports.", "", "", ""
	switch {
	case extension == ".ts":
		export, imports, knexType, listType = "export const ", "import type { Knex } from \"knex\";\n\n", ": Knex", ": string[]"
	case extension == ".mjs", extension == ".js" && esModule.MatchString(last.Text):
		export = "export const "
	case extension != ".js":
		extension = ".cjs" // which loads whatever package.json says
	}
	function := func(name string, sql []string) string {
		return "\n" + export + name + " = (knex" + knexType + ") => run(knex, [\n" + each(sql, "  %s,\n", javaScriptString) + "]);\n"
	}
	text := s.header("//") + imports + export + "config = { transaction: false };\n" + function("up", s.up) + function("down", s.down) +
		fmt.Sprintf(knexRun, "knex"+knexType+", statements"+listType)
	return []File{{s.versionIn(dir) + "_" + s.slug + extension, text}}, nil
}
