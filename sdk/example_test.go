package sdk_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// A plugin that counts what people said in each lane. The count commits with
// the ack, so no session is counted twice.
func ExampleClient_Work() {
	client, err := sdk.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	options := sdk.WorkOptions{Concurrency: 4, View: api.ViewConversation, RunLimit: time.Minute}
	err = client.Work(ctx, options, func(ctx context.Context, job *sdk.Job) error {
		turns := 0
		for entry, err := range job.ReadTranscript(ctx) {
			if err != nil {
				return err
			}
			if entry.Role == api.RoleUser {
				turns++
			}
		}
		job.Write(api.Write{
			Store: api.KeyedOptions{Namespace: "turns", Retention: api.Retained},
			Op:    api.OpAdd, Key: "lane:" + job.LaneID, Value: jsontext.Value(fmt.Sprint(turns)),
		})
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}
