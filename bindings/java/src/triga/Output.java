package triga;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The answer to one prompt, or what one step added to it. */
public final class Output {
  public final int promptIndex;
  /** Whole characters. */
  public final String text;
  /** In a chat, what is apart from the text. */
  public final String reasoning;
  /** In a step, pieces: a call's first has its id and name, and each has more of its arguments. */
  public final List<ToolCall> toolCalls;
  public final int[] tokenIds;
  /** If asked for, a row for each token: its own, then those of the likeliest in order. */
  public final List<List<Logprob>> logprobs;
  /** "stop", "length", "tool_calls", "abort" or "error"; empty in all of an answer's steps but the last. */
  public final String finishReason;
  /** For "error", and otherwise null. */
  public final TrigaException error;
  /** So far. */
  public final Profile profile;
  /** Each device's id, and the share of the model's nodes that it ran. Empty in a step. */
  public final Map<String, Double> ranOn;
  /** Empty in a step. */
  public final int[] promptTokenIds;
  /** Of a transcription with times. A step has those that it completed. */
  public final List<Segment> segments;
  /** Of a transcription. It may be empty in a step. */
  public final String language;

  Output(int promptIndex, String text, String reasoning, ToolCall[] toolCalls, int[] tokenIds, Logprob[] logprobs,
      int logprobsPerToken, String finishReason, TrigaException error, Profile profile, String[] deviceIds,
      double[] deviceShares, int[] promptTokenIds, Segment[] segments, String language) {
    List<List<Logprob>> rows = new ArrayList<>();
    for (int start = 0; start < logprobs.length; start += logprobsPerToken) {
      rows.add(Lists.of(logprobs).subList(start, start + logprobsPerToken));
    }
    Map<String, Double> shares = new LinkedHashMap<>();
    for (int i = 0; i < deviceIds.length; i++) shares.put(deviceIds[i], deviceShares[i]);

    this.promptIndex = promptIndex;
    this.text = text;
    this.reasoning = reasoning;
    this.toolCalls = Lists.of(toolCalls);
    this.tokenIds = tokenIds;
    this.logprobs = Collections.unmodifiableList(rows);
    this.finishReason = finishReason;
    this.error = error;
    this.profile = profile;
    this.ranOn = Collections.unmodifiableMap(shares);
    this.promptTokenIds = promptTokenIds;
    this.segments = Lists.of(segments);
    this.language = language;
  }

  /** The answer as the assistant's turn of a conversation. */
  public Message toMessage() {
    return Message.assistant(text, reasoning, toolCalls);
  }
}
