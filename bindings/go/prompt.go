package triga

// #include <triga/triga.h>
import "C"

import "reflect"

// A Prompt is a [Text], a [TextWithoutBOS], [Tokens], a [Conversation], a [ChatJSON] or a [Transcription].
type Prompt interface {
	toC(*arena) C.triga_prompt
}

// Text is a prompt with no chat template. BOS is added if the tokenizer calls for it.
type Text string

// TextWithoutBOS is a prompt to which nothing is added.
type TextWithoutBOS string

// Tokens is a prompt of token ids.
type Tokens []int32

// ChatJSON is an OpenAI chat request, of which the messages, the tools and the response format are read.
type ChatJSON string

// A Conversation is a prompt that goes through the model's chat template.
type Conversation struct {
	Messages           []Message
	Tools              []Tool
	ToolChoice         string // "auto" if empty, "none", "required", or a tool's name
	SingleToolCall     bool   // an answer has at most one
	ChatTemplateKwargs string // a JSON object, such as {"enable_thinking": false}
}

// A Message is one turn of a conversation.
type Message struct {
	Role       string // "system", "user", "assistant" or "tool"
	Content    string
	Reasoning  string     // an assistant's
	ToolCalls  []ToolCall // an assistant's
	ToolCallID string     // the call that a tool's message answers
	Media      []Media    // before the text
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string
	Description string
	Parameters  string // a JSON Schema of an object; empty for none
	Strict      bool   // holds the arguments to the schema even when the call is the model's own choice
}

// A ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID        string
	Name      string
	Arguments string // a JSON object
	Index     int    // among an answer's calls; not read from a message
}

func (text Text) toC(a *arena) C.triga_prompt {
	return C.triga_prompt{kind: C.TRIGA_PROMPT_TEXT, text: a.text(string(text))}
}

func (text TextWithoutBOS) toC(a *arena) C.triga_prompt {
	return C.triga_prompt{kind: C.TRIGA_PROMPT_TEXT_WITHOUT_BOS, text: a.text(string(text))}
}

func (ids Tokens) toC(a *arena) C.triga_prompt {
	return C.triga_prompt{kind: C.TRIGA_PROMPT_TOKENS, token_ids: a.tokens(ids), token_count: count(ids)}
}

func (request ChatJSON) toC(a *arena) C.triga_prompt {
	return C.triga_prompt{kind: C.TRIGA_PROMPT_CHAT_JSON, text: a.text(string(request))}
}

func (c Conversation) toC(a *arena) C.triga_prompt {
	return C.triga_prompt{kind: C.TRIGA_PROMPT_CHAT, conversation: cPointer(a, C.triga_conversation{
		struct_size:          C.sizeof_triga_conversation,
		messages:             cArray(a, c.Messages, a.message),
		message_count:        count(c.Messages),
		tools:                cArray(a, c.Tools, a.tool),
		tool_count:           count(c.Tools),
		tool_choice:          a.text(c.ToolChoice),
		chat_template_kwargs: a.text(c.ChatTemplateKwargs),
		single_tool_call:     C.bool(c.SingleToolCall),
	})}
}

func (a *arena) prompts(prompts ...Prompt) *C.triga_prompt {
	return cArray(a, prompts, func(prompt Prompt) C.triga_prompt {
		if !reflect.Indirect(reflect.ValueOf(prompt)).IsValid() { // such as a nil *Conversation, too
			a.refuse("a prompt is nil")
		}
		converted := prompt.toC(a)
		converted.struct_size = C.sizeof_triga_prompt
		return converted
	})
}

func (a *arena) message(message Message) C.triga_message {
	return C.triga_message{
		struct_size:     C.sizeof_triga_message,
		role:            a.text(message.Role),
		content:         a.text(message.Content),
		reasoning:       a.text(message.Reasoning),
		tool_calls:      cArray(a, message.ToolCalls, a.toolCall),
		tool_call_count: count(message.ToolCalls),
		tool_call_id:    a.text(message.ToolCallID),
		media:           cArray(a, message.Media, a.media),
		media_count:     count(message.Media),
	}
}

func (a *arena) tool(tool Tool) C.triga_tool {
	return C.triga_tool{
		struct_size: C.sizeof_triga_tool,
		name:        a.text(tool.Name),
		description: a.text(tool.Description),
		parameters:  a.text(tool.Parameters),
		strict:      C.bool(tool.Strict),
	}
}

func (a *arena) toolCall(call ToolCall) C.triga_tool_call {
	return C.triga_tool_call{
		struct_size: C.sizeof_triga_tool_call,
		id:          a.text(call.ID),
		name:        a.text(call.Name),
		arguments:   a.text(call.Arguments),
	}
}
