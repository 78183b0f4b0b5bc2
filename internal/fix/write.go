package fix

import (
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxNameBytes is where the server cuts a name.
const maxNameBytes = 63

// AdvisedNames matches every name that an advised index or statistics object can have.
var AdvisedNames = regexp.MustCompile(`_(pending|poll)[0-9]*$`)

// A Target is the statement that a fix is for, and who sends it.
type Target struct {
	Catalog *stats.Catalog
	Indexes query.Indexes
	// Scan is the costly one. It may be nil if the candidate has no index and no setting.
	Scan   *query.Scan
	Values Values
	Client
	// MayPrepare is set if the client may get a generic plan, and Prepares if it is known to.
	MayPrepare, Prepares bool
	// LengthsMeasured is set if a copy has shown how long the keys' values are.
	LengthsMeasured bool
	// OldTransaction names who has one open, or is "".
	OldTransaction string
	// DeadRows, if they are among the causes, has their remedy. Every fix starts with it: a build would wait for
	// the snapshot's holder, and a new index would fill with dead entries too.
	DeadRows *Candidate
	// OtherSteps were given to other findings. They may be run before this one's.
	OtherSteps []Step
	// CheaperForms ask less than the statement does. They are advice, or upkeep beside a proved fix.
	CheaperForms []string
}

// A Client is the role that sends a statement.
type Client struct {
	Role, Database string
	// SendsNothingElse is set if the role was seen to send next to nothing else.
	SendsNothingElse bool
}

type writer struct {
	Target
	Fix
	masker masker
}

// Write gives a candidate its steps and its warnings. proof is nil if it was not tried.
func Write(c Candidate, target Target, proof *Proof) Fix {
	if first := target.DeadRows; first != nil {
		c.Advice, c.Upkeep = union(first.Advice, c.Advice...), union(first.Upkeep, c.Upkeep...)
		if proof == nil || proof.Status != NothingHelped {
			c.Vacuum, c.StorageParameters = first.Vacuum, first.StorageParameters
		}
	}
	w := &writer{Target: target, Fix: Fix{Remarks: slices.Clone(c.Advice), Upkeep: slices.Clone(c.Upkeep), Proof: proof}, masker: masker{Values: target.Values}}
	if len(c.Rewrites) > 0 && w.Values.HideAll {
		w.remark("The fix is a change to the query's text, which the exporter does not show. pgflatline diagnose prints it.")
		return w.Fix
	}
	if table := c.Vacuum; table != nil {
		w.add(Step{Kind: Vacuum, Table: table.Name})
		for _, s := range c.StorageParameters {
			before, _ := table.Option(s.Name)
			w.add(Step{Kind: SetStorageParameter, Table: table.Name, Name: s.Name, Value: s.Value}.undoneTo(before))
		}
	}
	if i := c.Reindex; i != nil {
		w.add(Step{Kind: Reindex, Table: i.Table.Name, Name: i.Name})
	}
	for _, i := range c.Indexes {
		w.createIndex(i)
	}
	w.HasPlaceholder = len(w.masker.hidden) > 0
	if s := c.Statistics; s != nil {
		w.add(w.named(Step{Kind: CreateStatistics, Table: s.Table.Name, Keys: s.Columns}).undoneBy(DropStatistics))
		c.Analyze = union(c.Analyze, s.Table)
	}
	for _, table := range c.Analyze {
		w.add(Step{Kind: Analyze, Table: table.Name})
	}
	for _, setting := range c.Settings {
		w.set(setting)
	}
	for _, rewrite := range c.Rewrites {
		w.Changes = append(w.Changes, Change{w.masker.mask(rewrite.From), w.masker.mask(rewrite.To)})
	}
	if proof != nil && proof.Status == Proved {
		w.Upkeep = append(w.Upkeep, w.CheaperForms...)
	} else {
		w.Remarks = union(w.Remarks, w.CheaperForms...)
	}
	w.warn(c)
	return w.Fix
}

func (w *writer) add(step Step)      { w.Steps = append(w.Steps, step) }
func (w *writer) remark(text string) { w.Remarks = union(w.Remarks, text) }

// set changes a whole role only if that is proved to be needed, and can harm nothing else.
func (w *writer) set(setting Setting) {
	effect := "are planned at every call, which takes some CPU"
	if setting == CheapRandomReads {
		effect = "are planned as if random reads were cheap, which suits SSDs and cached data"
	}
	switch f := w.Scan.Query.Function; {
	case f != nil:
		before, _ := stats.SettingIn(f.Settings, setting.Name)
		w.add(Step{Kind: SetForRoutine, Routine: f.Signature, Name: setting.Name, Value: setting.Value}.undoneTo(before))
		w.condition("With %s, all the statements in %s %s.", setting.Name, f.Name, effect)
		w.condition("CREATE OR REPLACE wipes a function's settings, so add SET %s = %s to the definition of %s in your migrations.", setting.Name, setting.Value, f.Name)
	case w.Proof != nil && w.Proof.Status == Proved && w.SendsNothingElse:
		before, _ := stats.SettingIn(w.Catalog.OwnSettings, setting.Name)
		w.add(Step{Kind: SetForRole, Role: w.Role, Database: w.Database, Name: setting.Name, Value: setting.Value}.undoneTo(before))
		w.condition("%s applies only to new connections, so the poller must reconnect. %s From then on, all of role %s's statements %s. "+
			"It was seen to send next to nothing else.", setting.Name, behindPgBouncer, quote(w.Role), effect)
	default:
		when := "The poller must run this"
		if setting == CustomPlans && !w.Prepares {
			when = "If the poller's driver prepares statements, have it run this"
		}
		w.remark(when + " in the poll's own transaction, before the query: SET LOCAL " + setting.Name + " = " + setting.Value + ";")
	}
}

func (w *writer) createIndex(i NewIndex) {
	if e := i.Extension; e != nil && !slices.ContainsFunc(w.Steps, CreatingExtension(*e).sameAs) {
		w.add(CreatingExtension(*e))
		w.condition("Creating the extension %s takes the CREATE privilege on the database.", e.Name)
	}
	var step Step
	bare := i.Index
	if i.Method != "btree" && len(i.Keys) == 1 {
		bare.Keys = slices.Clone(i.Keys)
		step.OperatorClass, bare.Keys[0].OperatorClass = i.Keys[0].OperatorClass, ""
	}
	step.Keys, step.Predicate = w.masker.mask(bare.KeysSQL()), w.masker.mask(i.Where.SQL())
	if i.Method == "gin" {
		step.Options = "fastupdate = off"
		w.cost("A GIN index slows writes more than a B-tree does. With fastupdate they would be faster, but every poll would read its whole pending list.")
	}
	switch {
	case i.Table.Hypertable:
		step.Kind, step.Table = CreateChunkIndexes, i.Table.Name
		w.add(w.named(step).undoneBy(DropParentIndex))
		w.remark("A TimescaleDB hypertable refuses CONCURRENTLY. This form blocks writes to one chunk at a time.")
		return
	case i.Table.PartitionKey != "" && w.hasForeignPartition(i.Table):
		w.remark("A foreign partition cannot be indexed, and would keep the parent's index invalid for good. So only the local partitions get the index, " +
			"and each new one needs it too.")
	case i.Table.PartitionKey != "":
		w.remark("A partitioned table cannot be indexed concurrently as a whole. The parent's index " +
			"turns valid once every partition's is attached, and new partitions then get their own.")
	}
	w.createOnFamily(i.Table, i.Index, step, sqltext.Name{})
}

func (w *writer) hasForeignPartition(table *stats.Relation) bool {
	return slices.ContainsFunc(w.Catalog.Family(table), func(r *stats.Relation) bool { return r.Kind == "f" })
}

// createOnFamily indexes a table and all below it. parent is the index to attach the table's to, if there is one.
// An attached index is dropped with its parent's, so it needs no undo of its own.
func (w *writer) createOnFamily(table *stats.Relation, wanted query.Index, step Step, parent sqltext.Name) {
	if !table.HasStorage() && table.PartitionKey == "" {
		return
	}
	if table.PartitionKey != "" && w.hasForeignPartition(table) {
		for _, child := range w.Catalog.Children(table) {
			w.createOnFamily(child, wanted, step, sqltext.Name{})
		}
		return
	}
	step.Table = table.Name
	own, undo, self := w.named(step), DropIndex, sqltext.Name{}
	if table.PartitionKey != "" {
		own.Kind, undo, self = CreateParentIndex, DropParentIndex, sqltext.Name{Schema: table.Name.Schema, Name: own.Name}
	}
	attach := Step{Kind: AttachIndex, Table: table.Name, Name: own.Name, Parent: parent}
	// ATTACH wants the same text, not merely the same meaning.
	indexes := w.Indexes.Of(table)
	existing := slices.IndexFunc(indexes, func(i query.TableIndex) bool {
		return table.HasStorage() && i.Valid && !i.Attached && !i.Unique && len(i.Included) == 0 && i.Definition() == wanted.Definition()
	})
	switch {
	case existing >= 0:
		own.Name = indexes[existing].Name
		attach.Name, attach.Undo = own.Name, &own
	case parent.Name == "":
		w.add(own.undoneBy(undo))
	default:
		w.add(own)
	}
	for _, child := range w.Catalog.Children(table) {
		w.createOnFamily(child, wanted, step, self)
	}
	if parent.Name != "" {
		w.add(attach)
	}
}

// named gives a new index or statistics object a free name. The same index keeps one name in all fixes, so that it cannot be built twice.
func (w *writer) named(step Step) Step {
	creates := func(s Step) bool { return s.Keys != "" && s.Table.Schema == step.Table.Schema && s.Name == step.Name }
	clashes := func(s Step) bool {
		return creates(s) && (s.Table != step.Table || s.Keys != step.Keys || s.OperatorClass != step.OperatorClass || s.Predicate != step.Predicate)
	}
	for n := 1; ; n++ {
		suffix := "_poll"
		if step.Predicate != "" {
			suffix = "_pending"
		}
		if n > 1 {
			suffix += fmt.Sprint(n)
		}
		step.Name = withSuffix(step.Table.Name, suffix)
		if !slices.Contains(w.Catalog.IndexNames, step.Name) && !slices.ContainsFunc(w.Steps, creates) && !slices.ContainsFunc(w.OtherSteps, clashes) {
			return step
		}
	}
}

// withSuffix shortens the stem as the server does, so that the name fits.
func withSuffix(stem, suffix string) string {
	for len(stem)+len(suffix) > maxNameBytes {
		_, size := utf8.DecodeLastRuneInString(stem)
		stem = stem[:len(stem)-size]
	}
	return stem + suffix
}
