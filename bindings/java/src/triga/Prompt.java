package triga;

import java.util.List;

/** What a model is asked to continue. */
public final class Prompt {
  // Each one's ordinal is its number in triga.h.
  private enum Kind { TEXT, TEXT_WITHOUT_BOS, TOKENS, CHAT, CHAT_JSON, TRANSCRIPTION }

  private static final int[] NO_IDS = {};

  private final int kind;
  private final String text;
  private final int[] tokenIds;
  private final Message[] messages; // these two are null unless it is a CHAT
  private final ChatOptions options;
  private final Media audio; // and these unless it is a TRANSCRIPTION
  private final TranscriptionOptions transcription;

  private Prompt(Kind kind, String text, int[] tokenIds, Message[] messages, ChatOptions options) {
    this(kind, text, tokenIds, messages, options, null, null);
  }

  private Prompt(Kind kind, String text, int[] tokenIds, Message[] messages, ChatOptions options, Media audio,
      TranscriptionOptions transcription) {
    this.kind = kind.ordinal();
    this.text = text;
    this.tokenIds = tokenIds;
    this.messages = messages;
    this.options = options;
    this.audio = audio;
    this.transcription = transcription;
  }

  /** With no chat template. BOS is added if the tokenizer calls for it. */
  public static Prompt text(String text) {
    return new Prompt(Kind.TEXT, text, NO_IDS, null, null);
  }

  public static Prompt textWithoutBos(String text) {
    return new Prompt(Kind.TEXT_WITHOUT_BOS, text, NO_IDS, null, null);
  }

  public static Prompt tokens(int... ids) {
    return new Prompt(Kind.TOKENS, "", ids.clone(), null, null);
  }

  /** A conversation, through the model's chat template. */
  public static Prompt chat(List<Message> messages, ChatOptions options) {
    return new Prompt(Kind.CHAT, "", NO_IDS, messages.toArray(new Message[0]), options);
  }

  public static Prompt chat(List<Message> messages) {
    return chat(messages, new ChatOptions());
  }

  /** An OpenAI chat request, of which the messages, the tools and the response format are read. */
  public static Prompt chatJson(String request) {
    return new Prompt(Kind.CHAT_JSON, request, NO_IDS, null, null);
  }

  /** For a speech model. */
  public static Prompt transcription(Media audio, TranscriptionOptions options) {
    return new Prompt(Kind.TRANSCRIPTION, "", NO_IDS, null, null, audio, options);
  }

  public static Prompt transcription(Media audio) {
    return transcription(audio, new TranscriptionOptions());
  }
}
