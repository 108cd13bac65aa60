package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
)

// sample is one timed round, or the medians of several.
type sample struct {
	System          string  `json:"system"`
	Scenario        string  `json:"scenario"`
	ClaimsPerSecond float64 `json:"claimsPerSecond"`
	P50Ms           float64 `json:"p50Ms"`
	P99Ms           float64 `json:"p99Ms"`

	clientMicros, serverMicros float64 // of processor time for each claim
	sessions                   int
	handling                   time.Duration // until the last handler was called
}

func (s sample) String() string {
	return fmt.Sprintf("%-7s %-23s %6.0f claims/s, p50 %.1f ms, p99 %.1f ms, CPU %.0f+%.0f µs (%d sessions, %.1f s)",
		s.Scenario, s.System, s.ClaimsPerSecond, s.P50Ms, s.P99Ms, s.clientMicros, s.serverMicros, s.sessions, s.handling.Seconds())
}

// quantile interpolates between the two nearest values. It sorts them in place.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	place, part := math.Modf(q * float64(len(values)-1))
	below, above := values[int(place)], values[min(int(place)+1, len(values)-1)]
	return below + part*(above-below)
}

// medians gives one sample for each system and scenario, in the order of their first runs.
func medians(samples []sample) (rows []sample) {
	for _, group := range groups(samples, func(s sample) string { return s.System + " " + s.Scenario }) {
		median := func(of func(sample) float64) float64 {
			var values []float64
			for _, s := range group {
				values = append(values, of(s))
			}
			return math.Round(quantile(values, 0.5)*1000) / 1000
		}
		rows = append(rows, sample{
			System: group[0].System, Scenario: group[0].Scenario,
			ClaimsPerSecond: median(rate), P50Ms: median(p50), P99Ms: median(p99),
			clientMicros: median(func(s sample) float64 { return s.clientMicros }),
			serverMicros: median(func(s sample) float64 { return s.serverMicros }),
		})
	}
	return rows
}

func rate(s sample) float64 { return s.ClaimsPerSecond }
func p50(s sample) float64  { return s.P50Ms }
func p99(s sample) float64  { return s.P99Ms }

func groups(samples []sample, key func(sample) string) (all [][]sample) {
	for _, s := range samples {
		if i := slices.IndexFunc(all, func(group []sample) bool { return key(group[0]) == key(s) }); i >= 0 {
			all[i] = append(all[i], s)
		} else {
			all = append(all, []sample{s})
		}
	}
	return all
}

func printJSON(w io.Writer, rows []sample) error {
	for _, row := range rows {
		line, err := json.Marshal(row)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "%s\n", line); err != nil {
			return err
		}
	}
	return nil
}

// column is a figure that systems are compared by.
type column struct {
	title, format string
	of            func(sample) float64
	best          func([]float64) float64
	except        string // a peer that does not count as the best
}

var (
	throughputColumns = []column{{"claims/s", "%.0f", rate, slices.Max[[]float64], ""}}
	latencyColumns    = []column{
		{"p50 ms", "%.2f", p50, slices.Min[[]float64], jetStreamName},
		{"p99 ms", "%.2f", p99, slices.Min[[]float64], jetStreamName},
	}
)

// ratio compares a row with the best of the peers that did the same work as Postlude.
func (c column) ratio(row sample, rows []sample) string {
	var peers []float64
	for _, peer := range rows {
		if peer.System != postludeName && peer.System != c.except && !strings.HasSuffix(peer.System, bareSuffix) {
			peers = append(peers, c.of(peer))
		}
	}
	if len(peers) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2fx", c.of(row)/c.best(peers))
}

// bar draws a row's figure, to the scale of the largest.
func (c column) bar(row sample, rows []sample) string {
	const width = 30
	largest := slices.MaxFunc(rows, func(a, b sample) int { return cmp.Compare(c.of(a), c.of(b)) })
	return strings.Repeat("█", max(1, int(math.Round(width*c.of(row)/c.of(largest)))))
}

func printTables(w io.Writer, all []sample) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, rows := range groups(all, func(s sample) string { return s.Scenario }) {
		columns := throughputColumns
		if chosen(scenarios, []string{rows[0].Scenario})[0].paced() {
			columns = latencyColumns
		}
		fmt.Fprintf(table, "\n%s\t", strings.ToUpper(rows[0].Scenario))
		for _, c := range columns {
			fmt.Fprintf(table, "%s\tto best peer\t", c.title)
		}
		fmt.Fprintf(table, "CPU µs/claim\t%s\n", columns[0].title)
		for _, row := range rows {
			fmt.Fprintf(table, "%s\t", row.System)
			for _, c := range columns {
				fmt.Fprintf(table, c.format+"\t%s\t", c.of(row), c.ratio(row, rows))
			}
			fmt.Fprintf(table, "%.0f + %.0f\t%s\n", row.clientMicros, row.serverMicros, columns[0].bar(row, rows))
		}
	}
	fmt.Fprintln(table, "\nFigures are medians. CPU is client + server.\nThe best peer is the best that stores transcripts; for latency, of River, asynq and BullMQ.")
	return table.Flush()
}
