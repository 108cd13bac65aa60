package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// The totals are one entry of one of the plugin's keyed stores.
const totalsKey = "all"

var totalsStore = object{"namespace": "totals", "retention": "retained"}

type object = map[string]any

type totals struct {
	Sessions  int `json:"sessions"`
	Turns     int `json:"turns"`
	ToolCalls int `json:"toolCalls"`
}

func (t *totals) add(c claim, d digest) {
	// A resumed session comes again, with only its new entries.
	if c.FromSeq <= 1 {
		t.Sessions++
	}
	t.Turns += d.turns
	for _, calls := range d.tools {
		t.ToolCalls += calls
	}
}

// observeTotals returns the totals, and a comparison that stands for their present value.
func observeTotals() (sum totals, comparison string, err error) {
	var answer struct {
		Value struct {
			Value      totals `json:"value"`
			Comparison string `json:"comparison"`
		} `json:"value"`
	}
	// A cluster has several gateways, and any of them will do.
	for gateway := range strings.SplitSeq(os.Getenv("POSTLUDE_URL"), ",") {
		url := strings.Trim(gateway, " /") + "/v1/state/keyed/observe"
		if err = post(url, object{"store": totalsStore, "key": totalsKey}, &answer); err == nil {
			break
		}
	}
	return answer.Value.Value, answer.Value.Comparison, err
}

// commitTotals leaves the new totals in the ack, so they are stored if and only
// if the claim ends as processed. If another worker has changed them since they
// were observed, nothing is stored or printed, and this program is run again.
func commitTotals(sum totals, comparison string) error {
	ack, err := json.Marshal(object{"kind": "processed", "writes": []object{
		{"store": totalsStore, "op": "register", "key": totalsKey, "value": sum, "comparison": comparison},
	}})
	if err != nil {
		return err
	}
	return os.WriteFile(os.Getenv("POSTLUDE_RESULT"), ack, 0o600)
}

func post(url string, call, answer any) error {
	body, err := json.Marshal(call)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("POSTLUDE_TOKEN"))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, problem)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
