package migration

import (
	"regexp"
	"strings"
)

var (
	railsRelease = regexp.MustCompile(`ActiveRecord::Migration\[(\d+\.\d+)\]`)
	rubyEscaper  = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
)

// rubyString uses single quotes, in which #{} is text.
func rubyString(text string) string { return "'" + rubyEscaper.Replace(text) + "'" }

func rails(s script, dir Directory) ([]File, error) {
	release := "6.1"
	_, last := dir.latest()
	if match := railsRelease.FindStringSubmatch(last.Text); match != nil {
		release = match[1]
	}
	// The class must be unique and match the file. A table's name could hold one of the application's acronyms.
	text := s.header("#") + "class PgflatlineFix" + s.hash + " < ActiveRecord::Migration[" + release + "]\n  disable_ddl_transaction!\n\n" +
		"  def up\n" + each(s.up, "    connection.execute %s\n", rubyString) + "  end\n\n" +
		"  def down\n" + each(s.down, "    connection.execute %s\n", rubyString) + "  end\nend\n"
	return []File{{s.versionIn(dir) + "_pgflatline_fix" + s.hash + ".rb", text}}, nil
}
