import static org.junit.Assert.assertEquals;

import org.junit.Test;
import triga.*;

/** It has a process to itself, as the choice is locked for good. */
public final class RuntimePathTest extends Support {
  @Test
  public void isUsedAndThenLocked() throws Exception {
    assertEquals("qairt", Triga.pull("local/npu", staged("BUNDLE"), ProgressListener.NONE).runtime);
    Triga.setQairtRuntimePath("/absent/runtime");
    Triga.init(new Settings());
    Triga.deinit();
    assertFails(Status.ALREADY_INITIALISED, "already initialised", () -> Triga.setQairtRuntimePath(""));
    assertFails(Status.NOT_FOUND, "triga_set_qairt_runtime_path (\"/absent/runtime\")", () -> Model.load("local/npu"));
  }
}
