package monitor

import "testing"

func TestThePurgeCommandIsQuotedAndKeepsTheQueuesFile(t *testing.T) {
	c, err := commandsFor(Options{Target: "main", Command: CommandOptions{ConfigFile: "/c.yaml", DiagnoseFlags: " --min-calls=1 --queues.file=/q.yaml"}})
	const start = "pgflatline purge --config.file=/c.yaml --target=main --queues.file=/q.yaml --older-than=30d "
	for table, want := range map[TableName]string{
		{"shop", "public", "outbox"}:   start + "--database=shop public.outbox",
		{"my db", "public", "It's $x"}: start + `--database='my db' 'public."It'"'"'s $x"'`,
		{"a\x1b", "public", "outbox"}:  "",
	} {
		if got := c.PurgeOf(table); got != want || err != nil {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
