package api

// ForwardedHeader marks an answer that came through a gateway other than the writer.
const ForwardedHeader = "Postlude-Forwarded"

// NodeRole says what a gateway is doing.
type NodeRole string

// The roles of gateways.
const (
	NodeWriter   NodeRole = "writer"
	NodeFollower NodeRole = "follower"
	NodeJoining  NodeRole = "joining" // running, but not following a writer
	NodeDown     NodeRole = "down"    // not heard from lately
)

// Node is one gateway, as the writer sees it.
type Node struct {
	Name       string   `json:"name"`
	Role       NodeRole `json:"role" enum:"writer,follower,joining,down"`
	Address    string   `json:"address,omitzero" doc:"Where it listens."`
	Applied    uint64   `json:"applied" doc:"The last journal record in its Pebble."`
	Lag        uint64   `json:"lag" doc:"How many records it was behind the writer when it last reported."`
	Replica    string   `json:"replica,omitzero" enum:"leader,current,behind" doc:"Its embedded server's copy of the journal."`
	DiskFree   int64    `json:"diskFree"`
	DiskFull   bool     `json:"diskFull,omitzero" doc:"It has too little room to take new content."`
	LastSeenAt int64    `json:"lastSeenAt,omitzero"`
}

// Restored answers POST /v1/restore.
type Restored struct {
	Bytes int64 `json:"bytes" doc:"The size of the backup."`
}
