package transcript

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// content is the body of a message: a string, a block, or a list of either.
type content []block

// block is a part of a message. The formats spell blocks differently but never
// in conflict, so one type reads them all. The data of images is not decoded.
type block struct {
	Type      loose   `json:"type"`
	Text      loose   `json:"text"`
	Thinking  loose   `json:"thinking"`
	Refusal   loose   `json:"refusal"`
	ID        loose   `json:"id"`
	Name      loose   `json:"name"`
	Input     loose   `json:"input"`
	Arguments loose   `json:"arguments"`
	ToolUseID loose   `json:"tool_use_id"`
	Content   content `json:"content"`
	IsError   bool    `json:"is_error"`
}

const imagePlaceholder = "[image]"

var (
	textBlocks   = setOf("text Text input_text output_text summary_text reasoning_text refusal")
	silentBlocks = setOf("redacted_thinking encrypted_content fallback")
	placeholders = map[loose]string{
		"image": imagePlaceholder, "image_url": imagePlaceholder, "input_image": imagePlaceholder, "local_image": imagePlaceholder,
		"document": "[file]", "file": "[file]", "input_file": "[file]",
		"audio": "[audio]", "input_audio": "[audio]",
	}
)

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case 'n':
		return dec.SkipValue()
	case '[':
		return eachElement(dec, func() error { return c.UnmarshalJSONFrom(dec) })
	case '{':
		*c = append(*c, block{})
		return json.UnmarshalDecode(dec, &(*c)[len(*c)-1])
	}
	*c = append(*c, block{Type: "text"})
	return (*c)[len(*c)-1].Text.UnmarshalJSONFrom(dec)
}

// words is the block's text, or the placeholder that stands for it.
func (k *block) words() string {
	return cmp.Or(string(k.Text), string(k.Refusal), placeholders[k.Type])
}

// text joins the words of all blocks.
func (c content) text() string {
	var texts []string
	for i := range c {
		if words := c[i].words(); words != "" {
			texts = append(texts, words)
		}
	}
	return strings.Join(texts, "\n")
}

// A splitter adds the text of a user's message, with what the host put there
// told apart from what the person wrote.
type splitter func(b *builder, text string)

// verbatim is the splitter of a format that injects nothing.
func verbatim(b *builder, text string) { b.add(api.RoleUser, "", text) }

// message adds the blocks of a message.
func (b *builder) message(role api.Role, c content, split splitter) {
	for i := range c {
		switch k, kind := &c[i], string(c[i].Type); {
		case kind == "thinking":
			b.add(api.RoleAssistant, api.KindThinking, string(k.Thinking))
		case kind == "toolCall" || strings.HasSuffix(kind, "tool_use"):
			b.toolCall(k.ID, k.Name, cmp.Or(k.Input, k.Arguments))
		case strings.HasSuffix(kind, "tool_result"):
			b.toolResult(k.ToolUseID, "", k.Content.text(), k.IsError)
		case silentBlocks[kind]:
		case k.words() == "" && !textBlocks[kind]:
			b.stats.Unknown++
		case role == api.RoleUser:
			split(b, k.words())
		case role == api.RoleSystem:
			b.add(role, api.KindInjected, k.words())
		default:
			b.add(role, "", k.words())
		}
	}
}
