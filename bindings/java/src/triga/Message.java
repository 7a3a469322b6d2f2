package triga;

import java.util.Collections;
import java.util.List;

/** One turn of a conversation. {@link Output#toMessage} makes one of an answer. */
public final class Message {
  /** "system", "user", "assistant" or "tool". */
  public final String role;
  public final String content;
  /** An assistant's. */
  public final String reasoning;
  /** An assistant's. */
  public final List<ToolCall> toolCalls;
  /** The call that a tool's message answers. */
  public final String toolCallId;
  /** Before the text. */
  public final List<Media> media;

  private Message(String role, String content, String reasoning, List<ToolCall> toolCalls, String toolCallId,
      Media... media) {
    this.role = role;
    this.content = content;
    this.reasoning = reasoning;
    this.toolCalls = Lists.of(toolCalls.toArray(new ToolCall[0]));
    this.toolCallId = toolCallId;
    this.media = Lists.of(media.clone());
  }

  public static Message of(String role, String content) {
    return new Message(role, content, "", Collections.emptyList(), "");
  }

  public static Message system(String content) {
    return of("system", content);
  }

  public static Message user(String content) {
    return of("user", content);
  }

  public static Message assistant(String content) {
    return of("assistant", content);
  }

  public static Message assistant(String content, String reasoning, List<ToolCall> toolCalls) {
    return new Message("assistant", content, reasoning, toolCalls, "");
  }

  public static Message tool(String toolCallId, String content) {
    return new Message("tool", content, "", Collections.emptyList(), toolCallId);
  }

  /** This message with these images or recordings, in place of any that it has. */
  public Message withMedia(Media... media) {
    return new Message(role, content, reasoning, toolCalls, toolCallId, media);
  }
}
