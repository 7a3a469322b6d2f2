import static java.util.Arrays.asList;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import triga.*;

public final class ProcessTest extends Support {
  private static final ProgressListener INTERRUPTING = (name, done, total) -> Thread.currentThread().interrupt();

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private Settings settings() throws IOException {
    return new Settings().home(folder.newFolder().getPath()).hubHome(folder.newFolder().getPath())
        .hubEndpoint(staged("HUB")).hubToken(staged("HUB_TOKEN"));
  }

  @Test
  public void theStore() throws Exception {
    Triga.init(settings());
    assertTrue(Triga.listModels().isEmpty());
    assertThrows(InterruptedException.class,
        () -> Model.load("acme/tiny", new ModelOptions().onProgress(INTERRUPTING)));

    List<String> reports = new ArrayList<>();
    StoredModel pulled = Triga.pull("acme/tiny", (name, done, total) -> reports.add(name + " " + done + " " + total));
    assertEquals("acme/tiny " + pulled.sizeBytes + " " + pulled.sizeBytes, reports.get(reports.size() - 1));
    assertEquals(asList("acme/tiny", "ready", "", "hf"), asList(pulled.name, pulled.state, pulled.problem, pulled.source));
    assertEquals("triga", pulled.runtime);
    assertEquals(40, pulled.commit.length());
    assertTrue(pulled.path.startsWith(folder.getRoot().getPath()));
    assertTrue(Instant.parse(pulled.pulledAt).isAfter(Instant.EPOCH));

    assertEquals("localfs", Triga.pull("mine/tiny", staged("TINY"), ProgressListener.NONE).source);
    assertEquals(2, Triga.listModels().size());
    Model.load("mine/tiny").close();
    Triga.removeModel("acme/tiny");
    assertEquals("mine/tiny", Triga.listModels().get(0).name);
    assertFails(Status.NOT_FOUND, "acme/tiny", () -> Triga.removeModel("acme/tiny"));
  }

  @Test
  public void offlineFetchesNothing() throws Exception {
    Triga.init(settings().offline(true));
    TrigaException failure = assertThrows(TrigaException.class, () -> Triga.pull("acme/tiny"));
    assertContains(failure.getMessage().toLowerCase(Locale.ROOT), "offline");
  }

  @Test
  public void deinitClosesModelsAndKeepsTheLog() throws Exception {
    Model model = load("TINY");
    Triga.deinit();
    assertFails(Status.CLOSED, "", model::info);
    model.close();
    StringBuffer log = logged();
    Model.load(staged("TINY"), new ModelOptions().powerMode("burst")).close();
    assertContains(log.toString(), "FINE loaded " + staged("TINY"));
    assertContains(log.toString(), "INFO the power mode burst does nothing");
  }

  @Test
  public void theLogsHandlerMayThrowOrCallBack() throws Exception {
    List<TrigaException> refusals = new ArrayList<>();
    onLog(record -> {
      refusals.add(assertThrows(TrigaException.class, Triga::listModels));
      throw new IllegalStateException("from the handler");
    });
    try (Model model = load("TINY")) {
      assertEquals(2, model.generate(HELLO, greedy(2)).tokenIds.length);
    }
    assertContains(refusals.get(0).getMessage(), "log");
  }

  @Test
  public void devices() {
    assertTrue(Triga.version(), Triga.version().matches("\\d+\\.\\d+\\.\\d+"));
    DeviceList resolved = Triga.resolveDevice("auto");
    assertEquals(asList(1, 0), asList(resolved.devices.size(), resolved.problems.size()));
    Device cpu = resolved.devices.get(0);
    assertEquals(asList("CPU", "cpu", ""), asList(cpu.id, cpu.kind, cpu.powerMode));
    assertEquals(cpu.description, Triga.listDevices().devices.get(0).description);
    assertFails(Status.NOT_FOUND, "cpu", () -> Triga.resolveDevice("npu"));
  }

  @Test
  public void verifyingTheCpu() throws Exception {
    ModelOptions options = new ModelOptions().device("cpu");
    Verdict verdict = Triga.verifyShort(staged("TINY"), options);
    assertTrue(verdict.json, verdict.ok && verdict.faults.isEmpty());
    assertContains(verdict.json, "\"short\"");
    assertThrows(InterruptedException.class, () -> Triga.verify(staged("TINY"), options.onProgress(INTERRUPTING)));
  }
}
