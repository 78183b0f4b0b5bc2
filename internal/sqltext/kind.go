package sqltext

// Kind is what a statement does, judged by its main verb.
type Kind string

// The kinds, as the kind label shows them.
const (
	Select  Kind = "select"
	Insert  Kind = "insert"
	Update  Kind = "update"
	Delete  Kind = "delete"
	Merge   Kind = "merge"
	Call    Kind = "call"
	Utility Kind = "utility"
	Unknown Kind = "unknown"
)
