package transcript

import (
	"cmp"

	"github.com/go-json-experiment/json"
)

// addShareGPTTurn reads a turn, which is a message under other names.
func addShareGPTTurn(b *builder, data []byte) error {
	var turn struct {
		message
		From  string `json:"from"`
		Value loose  `json:"value"`
	}
	if err := json.Unmarshal(data, &turn, decoding); err != nil {
		return err
	}
	if turn.From == "function_call" {
		var call function
		turn.Value.into(&call)
		b.toolCall("", call.Name, cmp.Or(call.Arguments, turn.Value))
		return nil
	}
	if turn.From != "" {
		turn.Role, turn.Content = turn.From, content{{Type: "text", Text: turn.Value}}
	}
	turn.addTo(b, verbatim)
	return nil
}
