// Triga's C API, for C99 and later and for bindings. docs/c-api.md is its manual.
//
// Errors    A call that can fail returns a status, and triga_last_error() then has the message. After a
//           failure, what it would have returned is null or zero.
// Structs   Each starts with its size, so that later releases can add fields at its end. Fill one that you
//           pass with zeros, which are the defaults, and set struct_size: {sizeof(triga_tool)} does both. In
//           an array, all have the same size.
// Memory    Nothing that you pass is kept after the call. What a call returns through a pointer to const is
//           yours until triga_free(), with all that it points to.
// Handles   They are numbers that are never used twice, so using a closed one is an error and no crash.
// Threads   Any call may be made on any thread at any time, and from any callback but the log's.
#ifndef TRIGA_TRIGA_H
#define TRIGA_TRIGA_H

// NOLINTBEGIN(modernize-use-using,modernize-use-nullptr): this is C
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "triga/export.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Basics

// Later releases may add values to this and the other lists of constants.
typedef int32_t triga_status;
enum {
  TRIGA_OK = 0,
  TRIGA_ERROR_INVALID_ARGUMENT = 1,  // an option or a request that makes no sense
  TRIGA_ERROR_NOT_FOUND = 2,         // a file, a model or a device that is not there
  TRIGA_ERROR_INVALID_FILE = 3,      // a file that is damaged, or is not what its name says
  TRIGA_ERROR_UNSUPPORTED = 4,       // well-formed, but not something that Triga runs
  TRIGA_ERROR_LIMIT_EXCEEDED = 5,    // past one of the limits in docs/limits.md
  TRIGA_ERROR_CONTEXT_OVERFLOW = 6,  // a prompt that does not fit the context
  TRIGA_ERROR_NUMERIC = 7,           // the model computed infinities or NaN
  TRIGA_ERROR_OUT_OF_MEMORY = 8,
  TRIGA_ERROR_IO = 9,
  TRIGA_ERROR_NETWORK = 10,
  TRIGA_ERROR_CANCELLED = 11,           // a progress callback asked
  TRIGA_ERROR_INTERNAL = 12,            // a fault of Triga's own
  TRIGA_ERROR_DEVICE = 13,              // an accelerator that failed, or was lost
  TRIGA_ERROR_CLOSED = 14,              // a handle that is not open
  TRIGA_ERROR_CALLBACK = 15,            // a callback threw a C++ exception
  TRIGA_ERROR_ALREADY_INITIALISED = 16  // a choice that the process has made for good
};

// UTF-8, which may hold NULs. `data` may be null if `size` is 0. In one that Triga returns, `data` is never
// null and a NUL follows the last byte.
typedef struct triga_string {
  const char* data;
  size_t size;
} triga_string;

static inline triga_string triga_str(const char* text) {
  const triga_string string = {text, text ? strlen(text) : 0};
  return string;
}

// Such as "0.1.0".
TRIGA_API const char* triga_version(void);
// Such as "not_found".
TRIGA_API const char* triga_status_name(triga_status status);
// Of this thread's last call that failed: UTF-8, cut at 8 KiB. It lasts until another fails on this thread.
TRIGA_API const char* triga_last_error(void);
// Takes null, too.
TRIGA_API void triga_free(const void* returned);

// Each stands in for an environment variable. One that is left empty leaves the variable in effect.
typedef struct triga_settings {
  size_t struct_size;
  triga_string home;           // TRIGA_HOME: the store and the device profiles
  triga_string plugin_folder;  // TRIGA_PLUGIN_DIR
  triga_string hub_endpoint;   // HF_ENDPOINT
  triga_string hub_token;      // HF_TOKEN
  triga_string hub_home;       // HF_HOME, which is only read
  triga_string certificates;   // SSL_CERT_FILE, or for a folder SSL_CERT_DIR
  bool offline;                // HF_HUB_OFFLINE
} triga_settings;

// Chooses Qualcomm's runtime for QAIRT bundles: an SDK's root, or a flat folder of its libraries. It wins
// over TRIGA_QAIRT_LIB and the installed runtime, and an empty path restores those. An unusable one fails
// when a bundle loads. A process has one runtime: after triga_init, or the first load of a bundle,
// this gives TRIGA_ERROR_ALREADY_INITIALISED, even after triga_deinit.
TRIGA_API triga_status triga_set_qairt_runtime_path(triga_string path);

// Needed only for settings, which replace those of an earlier call and hold for the whole process.
// `settings` may be null.
TRIGA_API triga_status triga_init(const triga_settings* settings);
// Closes every handle, and forgets the settings and the log's callback. Triga can be used again.
TRIGA_API triga_status triga_deinit(void);

typedef int32_t triga_log_level;
enum { TRIGA_LOG_DEBUG = 0, TRIGA_LOG_INFO = 1, TRIGA_LOG_WARNING = 2, TRIGA_LOG_ERROR = 3 };

// Called on any thread, Triga's own among them, and one call at a time. `message` lasts for the call. Calls
// that return a status are refused in it.
typedef void (*triga_log_callback)(void* context, triga_log_level level, triga_string message);

// Sends messages of `threshold` and above to `callback`; null stops them. Once this returns, the earlier
// callback is not running. Triga itself prints nothing.
TRIGA_API triga_status triga_set_log(triga_log_callback callback, void* context, triga_log_level threshold);

typedef struct triga_progress {
  size_t struct_size;
  triga_string name;  // of the model that is pulled, or the device that is verified
  uint64_t done;      // bytes or nodes; it may fall
  uint64_t total;     // 0 until a pull knows what it needs
} triga_progress;

// Called often, on the calling thread. False ends the call with TRIGA_ERROR_CANCELLED. A pull that waits
// calls it too.
typedef bool (*triga_progress_callback)(void* context, const triga_progress* progress);

// ---- The store

typedef struct triga_stored_model {
  size_t struct_size;
  triga_string name;
  triga_string state;    // "ready", "tokenizer-only", "unfinished" or "damaged"
  triga_string problem;  // what is damaged
  triga_string path;     // empty if it is unfinished or damaged
  uint64_t size_bytes;
  triga_string source;     // "hf" or "localfs"
  triga_string commit;     // empty for "localfs"
  triga_string pulled_at;  // UTC, such as "2030-01-31T23:59:59Z"
  triga_string runtime;    // what runs it: "triga", or "qairt" for a bundle; empty if `path` is
} triga_stored_model;

typedef struct triga_stored_models {
  size_t struct_size;
  const triga_stored_model* const* models;  // sorted by name
  size_t model_count;
} triga_stored_models;

// Fetches "owner/name[:TAG]" from the hub, or if `local_path` is not empty copies that folder or GGUF file.
// A pull that was cancelled or failed resumes. `on_progress` and `model` may be null.
TRIGA_API triga_status triga_pull(triga_string name, triga_string local_path,
                                  triga_progress_callback on_progress, void* context,
                                  const triga_stored_model** model);
TRIGA_API triga_status triga_list_models(const triga_stored_models** models);
TRIGA_API triga_status triga_remove_model(triga_string name);

// ---- Devices

typedef struct triga_device {
  size_t struct_size;
  triga_string id;    // such as "CPU", "CUDA0" or "HTP0"
  triga_string kind;  // "cpu", "gpu", "npu" or "reference"
  triga_string description;
  triga_string driver;      // its version, for an accelerator
  triga_string power_mode;  // in effect; empty for a device that has none
  bool software;            // a GPU driver that computes on the CPU
} triga_device;

typedef struct triga_devices {
  size_t struct_size;
  const triga_device* const* devices;
  size_t device_count;
  const triga_string* problems;  // for each driver or plug-in that could not be used, why
  size_t problem_count;
} triga_devices;

TRIGA_API triga_status triga_list_devices(const triga_devices** devices);
// What an alias such as "auto" or "npu", an id or a list of ids means on this machine. For one that means
// nothing here, the error lists those that do.
TRIGA_API triga_status triga_resolve_device(triga_string name, const triga_devices** devices);

// ---- Models

typedef struct triga_model {
  uint64_t id;  // 0 is no model
} triga_model;

typedef struct triga_stage_device {
  triga_string stage;  // "text", "vision" or "audio"; for a policy "vision", "prefix" or "expert"
  triga_string device;
} triga_stage_device;

// triga/options.h explains each field, and its default.
typedef struct triga_model_options {
  size_t struct_size;
  triga_string device;  // an alias, an id or a list of ids
  size_t threads;
  triga_string power_mode;  // for an NPU: from "low_power_saver" to "burst"
  triga_string op_filter;
  const int32_t* offload_layers;  // null or -1 is all
  size_t min_offload_rows;
  triga_string weight_file;
  triga_string weight_dtype;
  triga_string kv_dtype;
  triga_string chat_template;
  size_t max_model_len;
  size_t max_num_seqs;
  size_t max_num_batched_tokens;
  size_t block_size_tokens;
  size_t kv_num_blocks;
  const size_t* prefix_cache_blocks;    // null is the default, and 0 turns the cache off
  triga_progress_callback on_progress;  // of a pull that the model needs, and of triga_verify
  void* progress_context;
  bool batch_invariant;
  bool skip_device_check;
  triga_string mmproj;  // the file with a GGUF model's encoder, or "none"
  const triga_stage_device* stage_devices;
  size_t stage_device_count;
  // For a robot policy alone. triga/policy.h explains these.
  triga_string statistics;
  triga_string backbone;
  const triga_string* cameras;
  size_t camera_count;
  size_t queue_size;
} triga_model_options;

typedef struct triga_model_info {
  size_t struct_size;
  triga_string path;
  triga_string weights;   // their formats, such as "q4_0 65%, q6_k 35%"
  size_t vocab_size;      // 0 for an embedding model
  size_t embedding_size;  // 0 for any other
  size_t max_model_len;
  size_t max_num_seqs;
  const triga_device* const* devices;  // those that run it
  size_t device_count;
} triga_model_info;

// `name` is a folder, a GGUF file, a name in the store, or a hub name, which is pulled. `options` may be
// null.
TRIGA_API triga_status triga_load_model(triga_string name, const triga_model_options* options,
                                        triga_model* model);
// Its streams and the calls that are using it end with TRIGA_ERROR_CLOSED. Closing twice is no error.
TRIGA_API triga_status triga_close_model(triga_model model);
TRIGA_API triga_status triga_get_model_info(triga_model model, const triga_model_info** info);

// ---- Prompts

typedef int32_t triga_media_kind;
enum {
  TRIGA_MEDIA_IMAGE = 0,  // JPEG, PNG or WebP
  TRIGA_MEDIA_AUDIO = 1   // WAV, FLAC, Ogg or MP3
};

// A file, by its path or by its bytes. Its format is told from its content.
typedef struct triga_media {
  size_t struct_size;
  triga_media_kind kind;
  triga_string path;  // the file must not change until the answer has ended
  const void* data;
  size_t size;
} triga_media;

typedef struct triga_tool_call {
  size_t struct_size;
  triga_string id;
  triga_string name;
  triga_string arguments;  // a JSON object
  size_t index;            // among an answer's calls; not read from a message
} triga_tool_call;

typedef struct triga_message {
  size_t struct_size;
  triga_string role;  // "system", "user", "assistant" or "tool"
  triga_string content;
  triga_string reasoning;             // an assistant's
  const triga_tool_call* tool_calls;  // an assistant's
  size_t tool_call_count;
  triga_string tool_call_id;  // the call that a tool's message answers
  const triga_media* media;   // before the text
  size_t media_count;
} triga_message;

typedef struct triga_tool {
  size_t struct_size;
  triga_string name;
  triga_string description;
  triga_string parameters;  // a JSON Schema of an object; empty for none
  bool strict;              // holds the arguments to the schema even when the call is the model's own choice
} triga_tool;

typedef struct triga_conversation {
  size_t struct_size;
  const triga_message* messages;
  size_t message_count;
  const triga_tool* tools;
  size_t tool_count;
  triga_string tool_choice;           // "auto" if empty, "none", "required", or a tool's name
  triga_string chat_template_kwargs;  // a JSON object, such as {"enable_thinking": false}
  bool single_tool_call;              // an answer has at most one
} triga_conversation;

// For a speech model. triga/media.h explains each field.
typedef struct triga_transcription {
  size_t struct_size;
  const triga_media* audio;
  triga_string language;  // a code such as "en"; empty detects it
  triga_string prompt;
  bool translate;
  bool timestamps;
} triga_transcription;

typedef int32_t triga_prompt_kind;
enum {
  TRIGA_PROMPT_TEXT = 0,  // `text`, with no chat template; BOS is added if the tokenizer calls for it
  TRIGA_PROMPT_TEXT_WITHOUT_BOS = 1,
  TRIGA_PROMPT_TOKENS = 2,        // `token_ids`
  TRIGA_PROMPT_CHAT = 3,          // `conversation`
  TRIGA_PROMPT_CHAT_JSON = 4,     // `text` is an OpenAI chat request, as for triga::Prompt::chat_json
  TRIGA_PROMPT_TRANSCRIPTION = 5  // `transcription`
};

// The fields that its kind does not use must be empty.
typedef struct triga_prompt {
  size_t struct_size;
  triga_prompt_kind kind;
  triga_string text;
  const int32_t* token_ids;
  size_t token_count;
  const triga_conversation* conversation;
  const triga_transcription* transcription;
  // For TRIGA_PROMPT_CHAT_JSON: in order, the files of its parts {"type": "image"} and {"type": "audio"}.
  const triga_media* media;
  size_t media_count;
} triga_prompt;

typedef struct triga_tokens {
  size_t struct_size;
  const int32_t* ids;
  size_t count;
} triga_tokens;

// The ids that the model would be given, even if they are too many for the context.
TRIGA_API triga_status triga_tokenize(triga_model model, const triga_prompt* prompt,
                                      const triga_tokens** tokens);
TRIGA_API triga_status triga_detokenize(triga_model model, const int32_t* ids, size_t count,
                                        bool skip_special_tokens, const triga_string** text);

// ---- Generating

typedef struct triga_logit_bias {
  int32_t token_id;
  float bias;
} triga_logit_bias;

// triga/sampling_params.h explains each field. Where 0 is a value of its own, null is the default.
typedef struct triga_sampling_params {
  size_t struct_size;
  size_t max_tokens;
  const float* temperature;
  const int32_t* top_k;
  const float* top_p;
  const float* min_p;
  const float* repetition_penalty;
  float presence_penalty;
  float frequency_penalty;
  const uint64_t* seed;
  const size_t* logprobs;
  triga_string json_schema;
  const triga_string* stop;
  size_t stop_count;
  const int32_t* stop_token_ids;
  size_t stop_token_count;
  const triga_logit_bias* logit_bias;
  size_t logit_bias_count;
  bool ignore_eos;
  bool keep_special_tokens;
} triga_sampling_params;

typedef struct triga_logprob {
  int32_t token_id;
  float logprob;
} triga_logprob;

typedef struct triga_device_share {
  triga_string id;
  double share;  // of the model's nodes that it ran
} triga_device_share;

// Times are seconds from the recording's start.
typedef struct triga_segment {
  double start;
  double end;
  triga_string text;
} triga_segment;

// Times are seconds, and speeds are tokens a second. triga/outputs.h explains each field.
typedef struct triga_profile {
  size_t struct_size;
  double ttft;
  double media_time;
  double prompt_time;
  size_t prompt_tokens;
  size_t cached_tokens;
  double prefill_speed;
  double decode_time;
  size_t generated_tokens;
  double decoding_speed;
  double audio_duration;
} triga_profile;

// The answer to one prompt, or what one step added to it.
typedef struct triga_output {
  size_t struct_size;
  size_t prompt_index;
  triga_string text;       // whole characters
  triga_string reasoning;  // in a chat, what is apart from the text
  // In a step, pieces: a call's first has its id and name, and each has more of its arguments.
  const triga_tool_call* const* tool_calls;
  size_t tool_call_count;
  const int32_t* token_ids;
  size_t token_count;
  // If asked for, [token_count, logprobs_per_token]: each token's own, then those of the likeliest in order.
  const triga_logprob* logprobs;
  size_t logprobs_per_token;
  // "stop", "length", "tool_calls", "abort" or "error"; empty in all of an answer's steps but the last.
  triga_string finish_reason;
  triga_status error;  // for "error"
  triga_string error_message;
  const triga_profile* profile;  // so far
  // These two are empty in a step.
  const triga_device_share* ran_on;
  size_t ran_on_count;
  const int32_t* prompt_token_ids;
  size_t prompt_token_count;
  // Of a transcription. A step has the segments that it completed, and may have no language.
  const triga_segment* segments;
  size_t segment_count;
  triga_string language;
} triga_output;

typedef struct triga_outputs {
  size_t struct_size;
  const triga_output* const* outputs;  // in the order of the prompts
  size_t output_count;
} triga_outputs;

// Called on the calling thread for each step, which lasts for the call. False ends every answer with "abort".
typedef bool (*triga_step_callback)(void* context, const triga_output* step);

// Runs the prompts together, and with those of other threads. If one is refused, none runs. If a lone prompt
// fails later the call does; in a batch its answer ends with "error", and the others go on. `params`,
// `on_step` and `outputs` may be null.
TRIGA_API triga_status triga_generate(triga_model model, const triga_prompt* prompts, size_t prompt_count,
                                      const triga_sampling_params* params, triga_step_callback on_step,
                                      void* context, const triga_outputs** outputs);
// The same for one conversation.
TRIGA_API triga_status triga_chat(triga_model model, const triga_conversation* conversation,
                                  const triga_sampling_params* params, triga_step_callback on_step,
                                  void* context, const triga_output** output);

typedef struct triga_embeddings {
  size_t struct_size;
  const float* values;  // [count, size]; each row has length 1
  size_t count;
  size_t size;
} triga_embeddings;

// For an embedding model. `on_progress` may be null; it counts prompts.
TRIGA_API triga_status triga_embed(triga_model model, const triga_prompt* prompts, size_t prompt_count,
                                   triga_progress_callback on_progress, void* context,
                                   const triga_embeddings** embeddings);

// ---- Streams: triga_generate for callers that would rather ask than be called

typedef struct triga_stream {
  uint64_t id;  // 0 is no stream
} triga_stream;

// The model starts at once, on a thread of its own, and does not wait for its steps to be taken.
TRIGA_API triga_status triga_open_stream(triga_model model, const triga_prompt* prompts, size_t prompt_count,
                                         const triga_sampling_params* params, triga_stream* stream);
// Waits for a step, for at most `timeout_ms` unless that is negative. If none came, `*step` is null, and
// `*ended` tells whether that is because no more will. It fails where triga_generate would.
TRIGA_API triga_status triga_next_step(triga_stream stream, int32_t timeout_ms, const triga_output** step,
                                       bool* ended);
// Ends the stream at once, and wakes a thread that waits for it. Steps that were not taken are dropped.
TRIGA_API triga_status triga_cancel_stream(triga_stream stream);
// The sum of the steps that were taken. After a cancel, the answers that had not ended have "abort".
TRIGA_API triga_status triga_get_stream_outputs(triga_stream stream, const triga_outputs** outputs);
// Cancels it, too. A thread that waits for it gets TRIGA_ERROR_CLOSED. Closing twice is no error.
TRIGA_API triga_status triga_close_stream(triga_stream stream);

// ---- Robot policies: from camera views, a state and a task to a chunk of actions

typedef struct triga_policy {
  uint64_t id;  // 0 is no policy
} triga_policy;

typedef struct triga_camera {
  size_t struct_size;
  triga_string name;  // "wrist", for observation.images.wrist
  triga_string key;   // in config.json; it differs if training renamed the robot's camera
  size_t width;       // in training; a view may have any size
  size_t height;
} triga_camera;

typedef struct triga_policy_info {
  size_t struct_size;
  triga_string path;
  triga_string weights;                // their formats
  triga_string family;                 // "smolvla" or "pi0"
  const triga_camera* const* cameras;  // an observation has a view from each
  size_t camera_count;
  // Those that seem to have been empty in training, unless the options made the choice.
  const triga_camera* const* unused_cameras;
  size_t unused_camera_count;
  size_t state_size;
  size_t action_size;
  size_t chunk_size;    // the steps in a chunk
  size_t action_steps;  // how many of them the policy is meant to carry out before it looks again
  size_t noise_size;    // for each step
  size_t max_task_tokens;
  const triga_device* const* devices;  // those that run it
  size_t device_count;
} triga_policy_info;

// RGB pixels, in `bytes` or in `floats`.
typedef struct triga_camera_view {
  size_t struct_size;
  triga_string camera;  // "wrist" or "observation.images.wrist"
  size_t width;
  size_t height;
  const uint8_t* bytes;
  const float* floats;  // from 0 to 1
  size_t value_count;   // width * height * 3
  bool channels_first;  // [3, height, width], and not [height, width, 3]
} triga_camera_view;

typedef struct triga_observation {
  size_t struct_size;
  const triga_camera_view* views;  // in any order
  size_t view_count;
  const float* state;  // in the robot's units
  size_t state_size;
  triga_string task;
  // At most one of these; with neither, the noise is new each time.
  const uint64_t* seed;
  const float* noise;  // [chunk_size, noise_size]
  size_t noise_count;
} triga_observation;

// Times are seconds. triga/policy.h explains each field.
typedef struct triga_policy_profile {
  size_t struct_size;
  double prepare_time;
  double vision_time;
  double prefix_time;
  double expert_time;
  double wait_time;
  double latency;
  size_t prefix_tokens;
} triga_policy_profile;

typedef struct triga_action_chunk {
  size_t struct_size;
  const float* actions;  // [chunk_size, action_size], in the robot's units; all finite
  size_t chunk_size;
  size_t action_size;
  uint64_t observation;  // its number, if it was submitted
  size_t dropped;        // observations since the last chunk that will have none
  const triga_policy_profile* profile;
  const triga_device_share* ran_on;
  size_t ran_on_count;
} triga_action_chunk;

// `name` is a folder that LeRobot saved, a name in the store, or a hub name, which is pulled. `options` may
// be null. Those that only a language model has are refused.
TRIGA_API triga_status triga_load_policy(triga_string name, const triga_model_options* options,
                                         triga_policy* policy);
// The calls that are using it end with TRIGA_ERROR_CLOSED, once the prediction that they wait for is over.
// Closing twice is no error.
TRIGA_API triga_status triga_close_policy(triga_policy policy);
TRIGA_API triga_status triga_get_policy_info(triga_policy policy, const triga_policy_info** info);

// Runs on the calling thread. Calls that overlap share the stages as a pipeline. With the task of the call
// before, whose chunk has been freed, it allocates nothing.
TRIGA_API triga_status triga_predict(triga_policy policy, const triga_observation* observation,
                                     const triga_action_chunk** chunk);

// Checks and copies the observation, and queues it. It never waits for a stage: a full queue drops its
// oldest. Numbers start at 1, and `number` may be null.
TRIGA_API triga_status triga_submit_observation(triga_policy policy, const triga_observation* observation,
                                                uint64_t* number);
// Takes the oldest chunk of a submitted observation, or fails with the error that ended it. It waits for up
// to `timeout_ms`, or if that is negative for as long as one is under way. If none came, `*chunk` is null,
// and `*idle` tells whether none will until more is submitted.
TRIGA_API triga_status triga_next_chunk(triga_policy policy, int32_t timeout_ms,
                                        const triga_action_chunk** chunk, bool* idle);
// Forgets all that was submitted, as at the start of an episode.
TRIGA_API triga_status triga_reset_policy(triga_policy policy);

// ---- Verifying

typedef struct triga_fault {
  size_t struct_size;
  triga_string device;
  triga_string op;
  triga_string node;
  triga_string kind;    // "wrong_result", "crash", "hang" or "error"
  triga_string detail;  // when it shows, such as "with 2 rows or more"
  double error;         // relative to the reference's result, for a wrong result
  double tolerance;
} triga_fault;

typedef struct triga_verdict {
  size_t struct_size;
  const triga_fault* const* faults;
  size_t fault_count;
  triga_string json;  // the whole report, as "triga verify --json" prints it
  bool ok;
} triga_verdict;

// Checks the devices that `options` names against the reference, on this model or policy. Later loads route
// around the faults that it finds, which are no error of the call. docs/verify.md has the method. `options`
// may be null.
TRIGA_API triga_status triga_verify(triga_string name, const triga_model_options* options, bool is_short,
                                    const triga_verdict** verdict);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using,modernize-use-nullptr)

#endif
