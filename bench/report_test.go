package main

import (
	"strings"
	"testing"
)

func TestJSONHasOneLineOfMediansForEachPair(t *testing.T) {
	var got strings.Builder
	err := printJSON(&got, medians([]sample{
		{System: "postlude", Scenario: "bulk", ClaimsPerSecond: 900, P50Ms: 1, P99Ms: 6},
		{System: "river", Scenario: "bulk", ClaimsPerSecond: 10},
		{System: "postlude", Scenario: "bulk", ClaimsPerSecond: 100, P50Ms: 2, P99Ms: 4},
		{System: "river", Scenario: "bulk", ClaimsPerSecond: 20},
		{System: "postlude", Scenario: "bulk", ClaimsPerSecond: 200, P50Ms: 9, P99Ms: 5},
	}))
	const want = `{"system":"postlude","scenario":"bulk","claimsPerSecond":200,"p50Ms":2,"p99Ms":5}
{"system":"river","scenario":"bulk","claimsPerSecond":15,"p50Ms":0,"p99Ms":0}
`
	if err != nil || got.String() != want {
		t.Errorf("got %s, with error %v", &got, err)
	}
}

func TestTablesCompareWithTheBestPeerThatStoresTranscripts(t *testing.T) {
	var tables strings.Builder
	err := printTables(&tables, []sample{
		{System: "postlude", Scenario: "drain", ClaimsPerSecond: 300},
		{System: "river", Scenario: "drain", ClaimsPerSecond: 100},
		{System: "asynq", Scenario: "drain", ClaimsPerSecond: 50},
		{System: "river-no-transcript", Scenario: "drain", ClaimsPerSecond: 1500},
		{System: "postlude", Scenario: "latency", P50Ms: 1, P99Ms: 8},
		{System: "river", Scenario: "latency", P50Ms: 2, P99Ms: 5},
		{System: "asynq", Scenario: "latency", P50Ms: 3, P99Ms: 4},
		{System: "postlude", Scenario: "bulk", ClaimsPerSecond: 7},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(tables.String()), " ")
	for _, want := range []string{"postlude 300 3.00x 0 + 0 ██████ river", "postlude 1.00 0.50x 8.00 2.00x", "postlude 7 - "} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, &tables)
		}
	}
}
