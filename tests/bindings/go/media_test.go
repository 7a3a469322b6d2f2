package tests

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"triga"
)

func stagedIDs(name string) (ids []int32) {
	check(json.Unmarshal([]byte(staged(name)), &ids))
	return ids
}

func about(media ...triga.Media) []triga.Message {
	return []triga.Message{{Role: "user", Content: staged("QUESTION"), Media: media}}
}

func TestAnImageIsAnsweredAsOnTheCommandLine(t *testing.T) {
	model, path := load(t, "SEER"), staged("PICTURE")
	for i, image := range []triga.Media{triga.ImageFile(path), triga.ImageBytes(must(os.ReadFile(path)))} {
		answer := must(model.Chat(background, about(image), greedy(8)))
		equal(t, answer.TokenIDs, stagedIDs("PICTURE_IDS"))
		equal(t, answer.Profile.MediaTime > 0, i == 0) // the second is in the cache
	}
	fails(t, failure(model.Chat(background, about(triga.Media{}), nil)), triga.ErrInvalidFile, "media[0] is empty")
	fails(t, failure(model.Chat(background, about(triga.ImageFile("no.png")), nil)), triga.ErrNotFound, "no.png")
}

func TestTheEncoderHasOptionsOfItsOwn(t *testing.T) {
	question := about(triga.ImageFile(staged("PICTURE")))
	options := &triga.ModelOptions{Device: "cpu", StageDevices: map[string]string{"vision": "reference"}}
	split := must(triga.Load(background, staged("SEER"), options))
	defer split.Close()
	equal(t, len(must(split.Chat(background, question, greedy(1))).RanOn), 2)

	blind := must(triga.Load(background, staged("SEER"), &triga.ModelOptions{MMProj: "none"}))
	defer blind.Close()
	fails(t, failure(blind.Chat(background, question, nil)), triga.ErrUnsupported, staged("PICTURE"))
}

func TestARecordingIsTranscribedAsOnTheCommandLine(t *testing.T) {
	model, path := load(t, "WHISPER"), staged("SOUND")
	for _, audio := range []triga.Media{triga.AudioFile(path), triga.AudioBytes(must(os.ReadFile(path)))} {
		speech := triga.Transcription{Audio: audio, Language: "de", Prompt: "Troms", Translate: true, Timestamps: true}
		answer := must(model.Generate(background, speech, greedy(0)))
		equal(t, answer.TokenIDs, stagedIDs("SOUND_IDS"))
		equal(t, answer.Language, "de")
		equal(t, answer.Profile.AudioDuration, 2*time.Second)
		equal(t, answer.Segments[0], triga.Segment{
			Start: must(time.ParseDuration(staged("SEGMENT_START") + "s")),
			End:   must(time.ParseDuration(staged("SEGMENT_END") + "s")),
			Text:  staged("SEGMENT_TEXT"),
		})
	}
	fails(t, failure(model.Generate(background, triga.Transcription{}, nil)), triga.ErrInvalidArgument, "takes audio")
}
