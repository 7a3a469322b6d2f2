package triga

// #include <triga/triga.h>
import "C"

import (
	"time"
	"unsafe"
)

// Media is an image (JPEG, PNG or WebP) or a recording (WAV, FLAC, Ogg or MP3). Its format is told from its
// content, when a request uses it. A file must not change until the answer has ended.
type Media struct {
	kind C.triga_media_kind
	path string
	data []byte
}

// ImageFile is the image at this path.
func ImageFile(path string) Media {
	return Media{kind: C.TRIGA_MEDIA_IMAGE, path: path}
}

// ImageBytes is the image whose file has these bytes, which it does not copy.
func ImageBytes(data []byte) Media {
	return Media{kind: C.TRIGA_MEDIA_IMAGE, data: data}
}

// AudioFile is the recording at this path.
func AudioFile(path string) Media {
	return Media{kind: C.TRIGA_MEDIA_AUDIO, path: path}
}

// AudioBytes is the recording whose file has these bytes, which it does not copy.
func AudioBytes(data []byte) Media {
	return Media{kind: C.TRIGA_MEDIA_AUDIO, data: data}
}

// A Transcription is the prompt of a speech model, such as Whisper.
type Transcription struct {
	Audio      Media
	Language   string // a code such as "en"; empty detects it
	Prompt     string // text that is taken to come before the recording, for its spelling and style
	Translate  bool   // into English
	Timestamps bool   // cuts the text into timed segments, as a long recording always is
}

// A Segment is a stretch of a transcription. Its times are from the recording's start.
type Segment struct {
	Start time.Duration
	End   time.Duration
	Text  string
}

func (t Transcription) toC(a *arena) C.triga_prompt {
	return C.triga_prompt{kind: C.TRIGA_PROMPT_TRANSCRIPTION, transcription: cPointer(a, C.triga_transcription{
		struct_size: C.sizeof_triga_transcription,
		audio:       cPointer(a, a.media(t.Audio)),
		language:    a.text(t.Language),
		prompt:      a.text(t.Prompt),
		translate:   C.bool(t.Translate),
		timestamps:  C.bool(t.Timestamps),
	})}
}

func (a *arena) media(media Media) C.triga_media {
	data := allocate[byte](a, len(media.data))
	copy(data, media.data)
	return C.triga_media{
		struct_size: C.sizeof_triga_media,
		kind:        media.kind,
		path:        a.text(media.path),
		data:        unsafe.Pointer(unsafe.SliceData(data)),
		size:        count(data),
	}
}

func goSegment(segment C.triga_segment) Segment {
	return Segment{goDuration(segment.start), goDuration(segment.end), goText(segment.text)}
}
