package triga;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * The C API, and what jni/ calls in return. A method takes a handle's owner and not its number, so that the
 * {@link Reaper} cannot close the handle during the call.
 */
final class Native {
  private static final Logger LOGGER = Logger.getLogger("triga");
  private static final Level[] LEVELS = {Level.FINE, Level.INFO, Level.WARNING, Level.SEVERE};

  static {
    System.loadLibrary("triga_jni");
    routeLog();
  }

  private Native() {}

  static native String version();

  static native void setQairtRuntimePath(String path);

  static native void init(Settings settings);

  static native void deinit();

  static native void routeLog();

  static native StoredModel pull(String name, String localPath, ProgressListener listener)
      throws InterruptedException;

  static native StoredModel[] listModels();

  static native void removeModel(String name);

  static native DeviceList listDevices();

  static native DeviceList resolveDevice(String name);

  static native Verdict verify(String name, ModelOptions options, boolean isShort) throws InterruptedException;

  static native long loadModel(String name, ModelOptions options) throws InterruptedException;

  static native void closeModel(long handle);

  static native ModelInfo modelInfo(Model model);

  static native int[] tokenize(Model model, Prompt prompt);

  static native String detokenize(Model model, int[] ids, boolean skipSpecialTokens);

  static native float[][] embed(Model model, Prompt[] prompts, ProgressListener listener)
      throws InterruptedException;

  static native long openStream(Model model, Prompt[] prompts, SamplingParams params);

  /** Null if none came, and {@code ended[0]} then tells whether none will. */
  static native Output nextStep(StepStream stream, int timeoutMillis, boolean[] ended);

  static native void cancelStream(StepStream stream);

  static native Output[] streamOutputs(StepStream stream);

  static native void closeStream(long handle);

  /** Null for text with an unpaired surrogate, which String.getBytes would turn into '?'. */
  private static byte[] encode(String text) {
    try {
      ByteBuffer encoded = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text));
      byte[] bytes = new byte[encoded.remaining()];
      encoded.get(bytes);
      return bytes;
    } catch (CharacterCodingException unpaired) {
      return null;
    }
  }

  private static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  private static void log(int level, String message) {
    LOGGER.logp(LEVELS[Math.min(level, LEVELS.length - 1)], null, null, message);
  }

  private static void report(ProgressListener listener, String name, long done, long total)
      throws InterruptedException {
    listener.onProgress(name, done, total);
    checkInterrupt();
  }

  static void checkInterrupt() throws InterruptedException {
    if (Thread.interrupted()) throw new InterruptedException();
  }
}
