package triga;

/** A stretch of a transcription. Times are seconds from the recording's start. */
public final class Segment {
  public final double start;
  public final double end;
  public final String text;

  Segment(double start, double end, String text) {
    this.start = start;
    this.end = end;
    this.text = text;
  }
}
