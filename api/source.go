package api

// Limits on a watcher's report.
const (
	MaxSources        = 100 // paths of one watcher
	MaxSourceProblems = 10  // of one source
)

// Source is a watched path, and how watching it goes.
type Source struct {
	Path          string   `json:"path"`
	FirstScanAt   int64    `json:"firstScanAt" doc:"Sessions that were over by then create no claims. The gateway keeps the first that it is told."`
	LastScanAt    int64    `json:"lastScanAt,omitzero"`
	LastSessionAt int64    `json:"lastSessionAt,omitzero" doc:"When it last gave a new session or revision."`
	Files         int      `json:"files" doc:"Files, and sessions of stores."`
	Waiting       int      `json:"waiting" doc:"Of those, the ones that have changed and are not yet sent."`
	Masked        int      `json:"masked" doc:"Credentials masked since the watcher started."`
	Missing       int      `json:"missing" doc:"End hooks since then whose transcript was never found."`
	Problems      []string `json:"problems" doc:"Why sessions may be getting lost."`
}

// Receipt lets a watcher tell whether a gateway still has all that it was sent.
type Receipt struct {
	Epoch  string `json:"epoch" doc:"Differs from the one that was sent if the gateway is another, was wiped, or was restored."`
	Serial int64  `json:"serial"`
}

// Watcher is a process that watches sources. It is the body and the answer of POST /v1/sources.
type Watcher struct {
	ID         string   `json:"id"`
	Machine    string   `json:"machine"`
	Receipt    Receipt  `json:"receipt,omitzero" doc:"From the last answer."`
	ReportedAt int64    `json:"reportedAt,omitzero" doc:"Set by the gateway."`
	Sources    []Source `json:"sources"`
}

// WatcherList answers GET /v1/sources.
type WatcherList struct {
	Watchers []Watcher `json:"watchers"`
}
