package triga;

import java.util.List;

/** What belongs to the whole process: the settings, the store and the devices. */
public final class Triga {
  private Triga() {}

  /** Such as "0.1.0". */
  public static String version() {
    return Native.version();
  }

  /**
   * Chooses Qualcomm's runtime for QAIRT bundles: an SDK's root, or a flat folder of its libraries. It wins over
   * TRIGA_QAIRT_LIB and the installed runtime, and "" restores those. After {@link #init}, or the first load of
   * a bundle, it fails with {@link Status#ALREADY_INITIALISED}, even after {@link #deinit}.
   */
  public static void setQairtRuntimePath(String path) {
    Native.setQairtRuntimePath(path);
  }

  /** Needed only for settings, which replace those of an earlier call. */
  public static void init(Settings settings) {
    Native.init(settings);
  }

  /** Closes every model and stream, and forgets the settings. Triga can be used again. */
  public static void deinit() {
    Native.deinit();
    Native.routeLog();
  }

  /** Fetches "owner/name[:TAG]" from the hub into the store. A pull that was interrupted or failed resumes. */
  public static StoredModel pull(String name) throws InterruptedException {
    return pull(name, ProgressListener.NONE);
  }

  public static StoredModel pull(String name, ProgressListener listener) throws InterruptedException {
    return pull(name, "", listener);
  }

  /** If {@code localPath} is not empty, copies that folder or GGUF file in place of fetching. */
  public static StoredModel pull(String name, String localPath, ProgressListener listener)
      throws InterruptedException {
    Native.checkInterrupt();
    return Native.pull(name, localPath, listener);
  }

  /** What is in the store, sorted by name. */
  public static List<StoredModel> listModels() {
    return Lists.of(Native.listModels());
  }

  public static void removeModel(String name) {
    Native.removeModel(name);
  }

  public static DeviceList listDevices() {
    return Native.listDevices();
  }

  /**
   * What an alias such as "auto" or "npu", an id or a list of ids means on this machine. For one that means
   * nothing here, the exception lists those that do.
   */
  public static DeviceList resolveDevice(String name) {
    return Native.resolveDevice(name);
  }

  /**
   * Checks the devices that the options name against the reference, on this model. Later loads route around the
   * faults that it finds, which are no failure of the call.
   */
  public static Verdict verify(String name, ModelOptions options) throws InterruptedException {
    Native.checkInterrupt();
    return Native.verify(name, options, false);
  }

  /** The quick check that an accelerator gets when it first meets a model. */
  public static Verdict verifyShort(String name, ModelOptions options) throws InterruptedException {
    Native.checkInterrupt();
    return Native.verify(name, options, true);
  }
}
