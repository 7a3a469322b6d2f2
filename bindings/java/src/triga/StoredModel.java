package triga;

/** An entry of the store. */
public final class StoredModel {
  public final String name;
  /** "ready", "tokenizer-only", "unfinished" or "damaged". */
  public final String state;
  /** What is damaged. */
  public final String problem;
  /** Empty if it is unfinished or damaged. */
  public final String path;
  public final long sizeBytes;
  /** "hf" or "localfs". */
  public final String source;
  /** Empty for "localfs". */
  public final String commit;
  /** UTC, such as "2030-01-31T23:59:59Z". */
  public final String pulledAt;
  /** What runs it: "triga", or "qairt" for a bundle. Empty if the path is. */
  public final String runtime;

  StoredModel(String name, String state, String problem, String path, long sizeBytes, String source,
      String commit, String pulledAt, String runtime) {
    this.name = name;
    this.state = state;
    this.problem = problem;
    this.path = path;
    this.sizeBytes = sizeBytes;
    this.source = source;
    this.commit = commit;
    this.pulledAt = pulledAt;
    this.runtime = runtime;
  }
}
