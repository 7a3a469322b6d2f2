package triga;

/** A kind of failure. */
public enum Status {
  // Each one's ordinal is its number in triga.h.

  /** One that a later release of the native library added. */
  UNKNOWN,
  /** An option or a request that makes no sense. */
  INVALID_ARGUMENT,
  /** A file, a model or a device that is not there. */
  NOT_FOUND,
  /** A file that is damaged, or is not what its name says. */
  INVALID_FILE,
  /** Well-formed, but not something that Triga runs. */
  UNSUPPORTED,
  /** Past one of the limits in docs/limits.md. */
  LIMIT_EXCEEDED,
  /** A prompt that does not fit the context. */
  CONTEXT_OVERFLOW,
  /** The model computed infinities or NaN. */
  NUMERIC,
  OUT_OF_MEMORY,
  IO,
  NETWORK,
  CANCELLED,
  /** A fault of Triga's own. */
  INTERNAL,
  /** An accelerator that failed, or was lost. */
  DEVICE,
  /** A model or a stream that is not open. */
  CLOSED,
  /** A C++ exception from a callback, which none of this binding's throws. */
  CALLBACK,
  /** A choice that the process has made for good. */
  ALREADY_INITIALISED;

  static Status of(int number) {
    Status[] known = values();
    return number > 0 && number < known.length ? known[number] : UNKNOWN;
  }
}
