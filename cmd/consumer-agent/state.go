package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

var errMissing = errors.New("there is no such entry")

type stateCmd struct {
	Get     getCmd     `cmd:"" help:"Print an entry's value as JSON. If there is none, print nothing and exit with 3."`
	Observe observeCmd `cmd:"" help:"Print {value, comparison}, for a write that must not overtake another."`
	List    listCmd    `cmd:"" help:"Print the entries as JSON lines, least recently written first."`
	Count   countCmd   `cmd:"" help:"Print the number of entries."`
}

// storeArgs name a keyed store.
type storeArgs struct {
	Namespace  string `arg:"" help:"The store's name."`
	MaxEntries *int64 `placeholder:"N" help:"Read the bounded store that has this limit. Default: the retained store."`
}

func (s storeArgs) open(client *sdk.Client) (*sdk.Keyed[jsontext.Value], error) {
	options := api.KeyedOptions{Namespace: s.Namespace, MaxEntries: s.MaxEntries}
	if s.MaxEntries == nil {
		options.Retention = api.Retained
	}
	return sdk.OpenKeyed[jsontext.Value](client, options)
}

type entryArgs struct {
	storeArgs
	Key string `arg:"" help:"The entry's key."`
}

func (e entryArgs) observe(ctx context.Context, client *sdk.Client) (sdk.Observation[jsontext.Value], error) {
	store, err := e.open(client)
	if err != nil {
		return sdk.Observation[jsontext.Value]{}, err
	}
	return store.Observe(ctx, e.Key)
}

type getCmd struct{ entryArgs }

func (c *getCmd) Run(ctx context.Context, client *sdk.Client, p process) error {
	seen, err := c.observe(ctx, client)
	if err != nil {
		return err
	} else if !seen.Found {
		return errMissing
	}
	return p.print(seen.Value)
}

type observeCmd struct{ entryArgs }

func (c *observeCmd) Run(ctx context.Context, client *sdk.Client, p process) error {
	seen, err := c.observe(ctx, client)
	if err != nil {
		return err
	}
	return p.print(api.Observation{Value: seen.Value, Comparison: seen.Comparison})
}

type listCmd struct{ storeArgs }

func (c *listCmd) Run(ctx context.Context, client *sdk.Client, p process) error {
	store, err := c.open(client)
	if err != nil {
		return err
	}
	for entry, err := range store.Entries(ctx) {
		if err == nil {
			err = p.print(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type countCmd struct{ storeArgs }

func (c *countCmd) Run(ctx context.Context, client *sdk.Client, p process) error {
	store, err := c.open(client)
	if err != nil {
		return err
	}
	count, err := store.Count(ctx)
	if err != nil {
		return err
	}
	return p.print(count)
}

// print writes one line of JSON.
func (p process) print(value any) error {
	line, err := json.Marshal(value, api.Lenient)
	if err == nil {
		_, err = fmt.Fprintf(p.stdout, "%s\n", line)
	}
	return err
}
