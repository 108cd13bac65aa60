package api

// ConsoleLink answers POST /v1/console/links.
type ConsoleLink struct {
	Path      string `json:"path" doc:"Follows the gateway's address. It signs one browser in."`
	ExpiresAt int64  `json:"expiresAt"`
}

// ConsoleCode is the body of POST /v1/console/logins.
type ConsoleCode struct {
	Code string `json:"code" doc:"From a link."`
}

// ConsoleLogin answers POST /v1/console/logins.
type ConsoleLogin struct {
	Token     string `json:"token" doc:"Good for the console's routes only."`
	ExpiresAt int64  `json:"expiresAt"`
}

// Severity says whether a finding needs someone.
type Severity string

// The severities.
const (
	SeverityProblem Severity = "problem"
	SeverityNote    Severity = "note" // worth knowing, and perhaps meant
)

// Finding is something amiss, and what to do about it.
type Finding struct {
	Severity Severity `json:"severity" enum:"problem,note"`
	Check    string   `json:"check" enum:"worker,lanes,held,dead,backstop,source,disk,node"`
	Subject  string   `json:"subject" doc:"A consumer, a watched path or a node."`
	Detail   string   `json:"detail"`
	Advice   string   `json:"advice"`
	Command  []string `json:"command,omitzero" doc:"Arguments of the gateway command that is the next step."`
}

// Findings answers GET /v1/findings, problems first.
type Findings struct {
	Findings []Finding `json:"findings"`
}
