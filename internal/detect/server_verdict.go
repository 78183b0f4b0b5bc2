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

const (
	// LeastWatch is how long a server must have been watched before finding nothing means anything.
	LeastWatch = 9 * time.Second
	// Agreeing is the least explained ratio at which the numbers are said to agree.
	Agreeing = 0.8
)
