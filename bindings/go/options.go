package triga

// #include <triga/triga.h>
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// ModelOptions say how a model is loaded and scheduled. triga/options.h has more on each, and its default.
type ModelOptions struct {
	Device          string // "auto", "cpu", "gpu", "npu", "hybrid", or ids such as "HTP0,HTP1"
	Threads         int
	PowerMode       string // for an NPU: from "low_power_saver" to "burst"
	OpFilter        string // a regular expression for the ops and nodes that stay on the CPU
	OffloadLayers   *int   // how many of the last layers accelerators may take; nil is all
	MinOffloadRows  int    // a step with fewer tokens stays on the CPU
	BatchInvariant  bool   // bit-identical logits whatever the batch, or an error
	SkipDeviceCheck bool   // trusts an accelerator that meets the model for the first time

	WeightFile   string // in a folder
	WeightDType  string // "auto", "f32", "f16", "bf16", "q8_0" or "q4_0"
	KVDType      string // "f16", "f32" or "q8_0"
	ChatTemplate string // Jinja source that replaces the model's own

	MaxModelLen         int // a request's prompt and answer together
	MaxNumSeqs          int // requests that run at once
	MaxNumBatchedTokens int // tokens in one step
	BlockSizeTokens     int
	KVNumBlocks         int
	PrefixCacheBlocks   *int // 0 turns the cache off

	OnProgress func(Progress) // of a pull that the model needs, and of Verify

	MMProj       string            // the file with a GGUF model's encoder; "none" loads any model for text alone
	StageDevices map[string]string // in place of Device, for the stages "text", "vision" and "audio"
}

func (a *arena) modelOptions(o *ModelOptions, relay cgo.Handle) *C.triga_model_options {
	stages := allocate[C.triga_stage_device](a, len(o.StageDevices))[:0]
	for stage, device := range o.StageDevices {
		stages = append(stages, C.triga_stage_device{stage: a.text(stage), device: a.text(device)})
	}
	return &C.triga_model_options{
		struct_size:            C.sizeof_triga_model_options,
		device:                 a.text(o.Device),
		threads:                a.size("Threads", o.Threads),
		power_mode:             a.text(o.PowerMode),
		op_filter:              a.text(o.OpFilter),
		offload_layers:         a.optionalInt("OffloadLayers", o.OffloadLayers),
		min_offload_rows:       a.size("MinOffloadRows", o.MinOffloadRows),
		weight_file:            a.text(o.WeightFile),
		weight_dtype:           a.text(o.WeightDType),
		kv_dtype:               a.text(o.KVDType),
		chat_template:          a.text(o.ChatTemplate),
		max_model_len:          a.size("MaxModelLen", o.MaxModelLen),
		max_num_seqs:           a.size("MaxNumSeqs", o.MaxNumSeqs),
		max_num_batched_tokens: a.size("MaxNumBatchedTokens", o.MaxNumBatchedTokens),
		block_size_tokens:      a.size("BlockSizeTokens", o.BlockSizeTokens),
		kv_num_blocks:          a.size("KVNumBlocks", o.KVNumBlocks),
		prefix_cache_blocks:    a.optionalSize("PrefixCacheBlocks", o.PrefixCacheBlocks),
		on_progress:            relayCallback,
		progress_context:       a.relay(relay),
		batch_invariant:        C.bool(o.BatchInvariant),
		skip_device_check:      C.bool(o.SkipDeviceCheck),
		mmproj:                 a.text(o.MMProj),
		stage_devices:          unsafe.SliceData(stages),
		stage_device_count:     count(stages),
	}
}

// SamplingParams say how an answer is drawn, and when it ends. triga/sampling_params.h has more on each.
type SamplingParams struct {
	MaxTokens int // with 0, an answer may fill the context

	// Left nil, these five are what the model's makers recommend.
	Temperature       *float64 // 0 is greedy
	TopK              *int
	TopP              *float64
	MinP              *float64
	RepetitionPenalty *float64

	PresencePenalty  float64
	FrequencyPenalty float64
	LogitBias        map[int32]float64 // added to these tokens' logits
	Seed             *uint64           // nil is random
	JSONSchema       string            // the answer is JSON that is valid under it, unless it is cut short

	Stop              []string // the answer ends before the first of these in its text
	StopTokenIDs      []int32
	IgnoreEOS         bool
	KeepSpecialTokens bool
	Logprobs          *int // reports each token's log-probability, and those of this many of the likeliest
}

func (a *arena) samplingParams(p *SamplingParams) *C.triga_sampling_params {
	if p == nil {
		return nil
	}
	biases := allocate[C.triga_logit_bias](a, len(p.LogitBias))[:0]
	for id, bias := range p.LogitBias {
		biases = append(biases, C.triga_logit_bias{token_id: C.int32_t(id), bias: C.float(bias)})
	}
	return &C.triga_sampling_params{
		struct_size:         C.sizeof_triga_sampling_params,
		max_tokens:          a.size("MaxTokens", p.MaxTokens),
		temperature:         a.optionalFloat(p.Temperature),
		top_k:               a.optionalInt("TopK", p.TopK),
		top_p:               a.optionalFloat(p.TopP),
		min_p:               a.optionalFloat(p.MinP),
		repetition_penalty:  a.optionalFloat(p.RepetitionPenalty),
		presence_penalty:    C.float(p.PresencePenalty),
		frequency_penalty:   C.float(p.FrequencyPenalty),
		seed:                a.optionalUint64(p.Seed),
		logprobs:            a.optionalSize("Logprobs", p.Logprobs),
		json_schema:         a.text(p.JSONSchema),
		stop:                cArray(a, p.Stop, a.text),
		stop_count:          count(p.Stop),
		stop_token_ids:      a.tokens(p.StopTokenIDs),
		stop_token_count:    count(p.StopTokenIDs),
		logit_bias:          unsafe.SliceData(biases),
		logit_bias_count:    count(biases),
		ignore_eos:          C.bool(p.IgnoreEOS),
		keep_special_tokens: C.bool(p.KeepSpecialTokens),
	}
}
