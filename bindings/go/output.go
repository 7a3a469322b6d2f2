package triga

// #include <triga/triga.h>
import "C"

import (
	"math"
	"time"
	"unsafe"
)

// A FinishReason says why an answer ended.
type FinishReason string

// The reasons for an answer's end. Later releases may add more.
const (
	FinishStop      FinishReason = "stop"   // an end token, a stop token or a stop string
	FinishLength    FinishReason = "length" // MaxTokens, or a full context
	FinishToolCalls FinishReason = "tool_calls"
	FinishAbort     FinishReason = "abort" // its stream was cancelled
	FinishError     FinishReason = "error"
)

// An Output is the answer to one prompt, or what one step added to it.
type Output struct {
	PromptIndex int
	Text        string // whole characters
	Reasoning   string // in a chat, what is apart from the text
	// In a step, pieces: a call's first has its ID and Name, and each has more of its Arguments.
	ToolCalls []ToolCall
	TokenIDs  []int32
	// If asked for, a row for each token: its own, then those of the likeliest in order.
	Logprobs     [][]Logprob
	FinishReason FinishReason // empty in all of an answer's steps but the last
	Err          error        // for FinishError
	Profile      Profile      // so far

	// These two are nil in a step.
	RanOn          map[string]float64 // each device's id, and the share of the model's nodes that it ran
	PromptTokenIDs []int32

	// Of a transcription. A step has the segments that it completed, and may have no language.
	Segments []Segment
	Language string
}

// A Logprob is a token's log-probability, before penalties and temperature.
type Logprob struct {
	TokenID int32
	Logprob float64
}

// A Profile says where an answer's time went. Speeds are tokens a second.
type Profile struct {
	TTFT            time.Duration // from the start of the request to its first token
	MediaTime       time.Duration // in an image or audio encoder
	PromptTime      time.Duration // in the steps that read the prompt
	PromptTokens    int
	CachedTokens    int           // those of them that the prefix cache had
	PrefillSpeed    float64       // of the others
	DecodeTime      time.Duration // from the first token to the last
	GeneratedTokens int
	DecodingSpeed   float64       // of the tokens after the first
	AudioDuration   time.Duration // of a recording that is transcribed
}

// Message returns the answer as the assistant's turn of a conversation.
func (o Output) Message() Message {
	return Message{Role: "assistant", Content: o.Text, Reasoning: o.Reasoning, ToolCalls: o.ToolCalls}
}

func goOutput(output *C.triga_output) Output {
	logprobs := goSlice(output.logprobs, output.token_count*output.logprobs_per_token, goLogprob)
	converted := Output{
		PromptIndex:    int(output.prompt_index),
		Text:           goText(output.text),
		Reasoning:      goText(output.reasoning),
		ToolCalls:      goSlice(output.tool_calls, output.tool_call_count, goToolCall),
		TokenIDs:       goTokens(output.token_ids, output.token_count),
		Logprobs:       inRows(logprobs, int(output.logprobs_per_token)),
		FinishReason:   FinishReason(goText(output.finish_reason)),
		Profile:        goProfile(output.profile),
		PromptTokenIDs: goTokens(output.prompt_token_ids, output.prompt_token_count),
		Segments:       goSlice(output.segments, output.segment_count, goSegment),
		Language:       goText(output.language),
	}
	if output.error != C.TRIGA_OK {
		converted.Err = &Error{Status(output.error), goText(output.error_message)}
	}
	if output.ran_on_count > 0 {
		converted.RanOn = map[string]float64{}
		for _, device := range unsafe.Slice(output.ran_on, output.ran_on_count) {
			converted.RanOn[goText(device.id)] = float64(device.share)
		}
	}
	return converted
}

func goOutputs(list *C.triga_outputs) []Output {
	return goSlice(list.outputs, list.output_count, goOutput)
}

func goToolCall(call *C.triga_tool_call) ToolCall {
	return ToolCall{goText(call.id), goText(call.name), goText(call.arguments), int(call.index)}
}

func goLogprob(logprob C.triga_logprob) Logprob {
	return Logprob{int32(logprob.token_id), float64(logprob.logprob)}
}

func goProfile(profile *C.triga_profile) Profile {
	return Profile{
		TTFT:            goDuration(profile.ttft),
		MediaTime:       goDuration(profile.media_time),
		PromptTime:      goDuration(profile.prompt_time),
		PromptTokens:    int(profile.prompt_tokens),
		CachedTokens:    int(profile.cached_tokens),
		PrefillSpeed:    float64(profile.prefill_speed),
		DecodeTime:      goDuration(profile.decode_time),
		GeneratedTokens: int(profile.generated_tokens),
		DecodingSpeed:   float64(profile.decoding_speed),
		AudioDuration:   goDuration(profile.audio_duration),
	}
}

func goDuration(seconds C.double) time.Duration {
	return time.Duration(math.Round(float64(seconds) * float64(time.Second)))
}
