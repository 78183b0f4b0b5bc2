package monitor

import (
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// cachedText is all that outlives a statement's raw text.
type cachedText struct {
	Text
	relations, functions, targets []sqltext.Name
	traits                        sqltext.Traits
	// shape is the fingerprint of the text without its tables' schemas.
	shape sqltext.Fingerprint
	// own marks one of our own queries.
	own bool
	// retryAt is set while the text is missing, or is only pg_stat_activity's.
	retryAt time.Time
}

func (t *cachedText) names() []sqltext.Name {
	if t == nil {
		return nil
	}
	return t.relations
}

func (t *cachedText) kind() sqltext.Kind {
	if t == nil {
		return sqltext.Unknown
	}
	return t.Kind
}

func (f *textFetcher) parseText(raw string) *cachedText {
	text := &cachedText{Text: Text{Kind: sqltext.KindOf(raw), Fingerprint: sqltext.FingerprintOf(raw)}}
	text.own = strings.Contains(raw, postgres.OwnMark)
	if text.own {
		text.Kind = sqltext.Utility // which is not judged
	} else if text.Kind == sqltext.Utility {
		text.Kind = sqltext.UtilityKindOf(raw)
	}
	if f.keepRedacted {
		text.Redacted = strings.Clone(sqltext.Redact(raw, MaxTextBytes)) // without its spare capacity
	}
	if text.own {
		return text
	}
	if text.Kind != sqltext.Utility {
		text.relations, text.functions, text.targets = sqltext.ReferencesAndTargets(raw)
		cloneNames(text.relations)
		cloneNames(text.functions)
		cloneNames(text.targets)
	}
	if text.traits = sqltext.TraitsOf(raw, text.relations); text.Kind == sqltext.Insert && text.traits.Selects {
		text.Kind = sqltext.InsertSelect
	}
	text.shape = text.Fingerprint
	if slices.ContainsFunc(text.relations, func(name sqltext.Name) bool { return name.Schema != "" }) {
		text.shape = sqltext.FingerprintOf(sqltext.ReplaceSchemas(raw, func(name sqltext.Name) string {
			if slices.Contains(text.relations, name) {
				return ""
			}
			return name.Schema
		}))
	}
	return text
}

// cloneNames copies names, so that they do not keep the raw text and its literals in memory.
func cloneNames(names []sqltext.Name) {
	for i, name := range names {
		names[i] = sqltext.Name{Schema: strings.Clone(name.Schema), Name: strings.Clone(name.Name)}
	}
}
