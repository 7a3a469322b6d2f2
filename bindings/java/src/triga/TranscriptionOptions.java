package triga;

/** For a speech model, such as Whisper. */
public final class TranscriptionOptions {
  private String language = "";
  private String prompt = "";
  private boolean translate;
  private boolean timestamps;

  /** A code such as "en". By default it is detected. */
  public TranscriptionOptions language(String language) {
    this.language = language;
    return this;
  }

  /** Text that is taken to come before the recording, for its spelling and style. */
  public TranscriptionOptions prompt(String prompt) {
    this.prompt = prompt;
    return this;
  }

  /** Into English. */
  public TranscriptionOptions translate(boolean translate) {
    this.translate = translate;
    return this;
  }

  /** Cuts the text into timed segments, as a long recording always is. */
  public TranscriptionOptions timestamps(boolean timestamps) {
    this.timestamps = timestamps;
    return this;
  }
}
