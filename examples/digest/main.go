// Digest is a Postlude plugin. It prints what was asked in each session, the
// number of turns and the tools used, and keeps totals over all sessions.
//
// It runs once for each claim, and needs only the standard library.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
)

// claim is the part of stdin that this plugin uses.
type claim struct {
	SessionID      string `json:"sessionId"`
	LaneID         string `json:"laneId"`
	SessionKind    string `json:"sessionKind"`
	FromSeq        int    `json:"fromSeq"`
	TranscriptPath string `json:"transcriptPath"`
}

func main() {
	if err := run(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "digest:", err)
		os.Exit(1) // the claim is tried again
	}
}

func run(stdin io.Reader, stdout io.Writer) error {
	var c claim
	if err := json.NewDecoder(stdin).Decode(&c); err != nil {
		return fmt.Errorf("read the claim from stdin: %w", err)
	}
	transcript, err := os.Open(c.TranscriptPath)
	if err != nil {
		return err
	}
	defer transcript.Close()
	d, err := summarize(transcript)
	if err != nil {
		return fmt.Errorf("read the transcript: %w", err)
	}

	// The totals are read last, which leaves other workers the least time to change them.
	sum, comparison, err := observeTotals()
	if err != nil {
		return fmt.Errorf("read the totals: %w", err)
	}
	sum.add(c, d)
	if _, err := io.WriteString(stdout, report(c, d, sum)); err != nil {
		return err
	}
	return commitTotals(sum, comparison)
}
