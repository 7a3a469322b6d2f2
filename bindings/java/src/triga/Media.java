package triga;

/**
 * An image (JPEG, PNG or WebP) or a recording (WAV, FLAC, Ogg or MP3), by its path or by its file's bytes, which are
 * copied. Its format is told from its content, when a request uses it. A file must not change until the answer has
 * ended.
 */
public final class Media {
  // Each one's ordinal is its number in triga.h.
  private enum Kind { IMAGE, AUDIO }

  private final int kind;
  private final String path;
  private final byte[] data;

  private Media(Kind kind, String path, byte[] data) {
    this.kind = kind.ordinal();
    this.path = path;
    this.data = data.clone();
  }

  public static Media image(String path) {
    return new Media(Kind.IMAGE, path, new byte[0]);
  }

  public static Media image(byte[] data) {
    return new Media(Kind.IMAGE, "", data);
  }

  public static Media audio(String path) {
    return new Media(Kind.AUDIO, path, new byte[0]);
  }

  public static Media audio(byte[] data) {
    return new Media(Kind.AUDIO, "", data);
  }
}
