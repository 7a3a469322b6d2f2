import static java.util.Arrays.asList;
import static java.util.Collections.singletonList;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import org.junit.Test;
import triga.*;

public final class MediaTest extends Support {
  private static byte[] bytes(String name) throws IOException {
    return Files.readAllBytes(Paths.get(staged(name)));
  }

  private static List<Message> about(Media media) {
    return singletonList(Message.user(staged("QUESTION")).withMedia(media));
  }

  @Test
  public void anImageIsAnsweredAsOnTheCommandLine() throws Exception {
    try (Model model = load("SEER")) {
      for (Media image : asList(Media.image(staged("PICTURE")), Media.image(bytes("PICTURE")))) {
        assertEquals(staged("PICTURE_IDS"), Arrays.toString(model.chat(about(image), greedy(8)).tokenIds));
      }
      assertFails(Status.INVALID_FILE, "media[0] is empty", () -> model.chat(about(Media.image("")), greedy(1)));
      assertFails(Status.NOT_FOUND, "no.png", () -> model.chat(about(Media.image("no.png")), greedy(1)));
      assertThrows(NullPointerException.class, () -> model.chat(about(null), greedy(1)));
      assertThrows(NullPointerException.class, () -> model.chat(about(Media.image((String) null)), greedy(1)));
    }
  }

  @Test
  public void theEncoderHasOptionsOfItsOwn() throws Exception {
    List<Message> question = about(Media.image(staged("PICTURE")));
    ModelOptions split = new ModelOptions().device("cpu").stageDevice("vision", "cpu");
    try (Model model = Model.load(staged("SEER"), split.stageDevice("vision", "reference"))) {
      assertEquals(2, model.chat(question, greedy(1)).ranOn.size());
    }
    try (Model model = Model.load(staged("SEER"), new ModelOptions().mmproj("none"))) {
      assertFails(Status.UNSUPPORTED, staged("PICTURE"), () -> model.chat(question, greedy(1)));
    }
  }

  @Test
  public void aRecordingIsTranscribedAsOnTheCommandLine() throws Exception {
    TranscriptionOptions options =
        new TranscriptionOptions().language("de").prompt("Troms").translate(true).timestamps(true);
    try (Model model = load("WHISPER")) {
      for (Media audio : asList(Media.audio(staged("SOUND")), Media.audio(bytes("SOUND")))) {
        Output answer = model.generate(Prompt.transcription(audio, options), new SamplingParams().temperature(0));
        assertEquals(staged("SOUND_IDS"), Arrays.toString(answer.tokenIds));
        assertEquals("de", answer.language);
        assertEquals(2, answer.profile.audioDuration, 0);
        Segment first = answer.segments.get(0);
        assertEquals(Double.parseDouble(staged("SEGMENT_START")), first.start, 0);
        assertEquals(Double.parseDouble(staged("SEGMENT_END")), first.end, 0);
        assertEquals(staged("SEGMENT_TEXT"), first.text);
      }
      assertThrows(NullPointerException.class, () -> model.generate(Prompt.transcription(null), greedy(1)));
    }
  }
}
