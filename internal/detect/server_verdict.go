package detect

import "time"

// ServerVerdict is the answer to "do I have a flat line?".
type ServerVerdict string

// The verdicts on a server.
const (
	HasFindings ServerVerdict = "findings"
	CannotSee   ServerVerdict = "blind"
	Measuring   ServerVerdict = "measuring"
	AllClear    ServerVerdict = "clear"
)

// ServerVerdicts lists them, worst first.
var ServerVerdicts = []ServerVerdict{HasFindings, CannotSee, Measuring, AllClear}

// LeastWatch is how long a server must have been watched before finding nothing means anything.
const LeastWatch = 9 * time.Second
