package triga;

/** Where an answer's time went. Times are seconds, and speeds are tokens a second. */
public final class Profile {
  /** From the start of the request to its first token. */
  public final double ttft;
  /** In an image or audio encoder. */
  public final double mediaTime;
  /** In the steps that read the prompt. */
  public final double promptTime;
  public final int promptTokens;
  /** Those of the prompt's that the prefix cache had. */
  public final int cachedTokens;
  /** Of the others. */
  public final double prefillSpeed;
  /** From the first token to the last. */
  public final double decodeTime;
  public final int generatedTokens;
  /** Of the tokens after the first. */
  public final double decodingSpeed;
  /** Of a recording that is transcribed. */
  public final double audioDuration;

  Profile(double ttft, double mediaTime, double promptTime, int promptTokens, int cachedTokens,
      double prefillSpeed, double decodeTime, int generatedTokens, double decodingSpeed, double audioDuration) {
    this.ttft = ttft;
    this.mediaTime = mediaTime;
    this.promptTime = promptTime;
    this.promptTokens = promptTokens;
    this.cachedTokens = cachedTokens;
    this.prefillSpeed = prefillSpeed;
    this.decodeTime = decodeTime;
    this.generatedTokens = generatedTokens;
    this.decodingSpeed = decodingSpeed;
    this.audioDuration = audioDuration;
  }
}
