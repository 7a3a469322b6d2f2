"""Whisper as transformers runs it, on the features that Triga gives it."""

from unittest.mock import patch

import soundfile
import torch
from transformers import AutoProcessor, WhisperForConditionalGeneration

ROW_SECONDS = 0.02
SHORTEST_REST = 10  # frames


class WhisperOracle:
    def __init__(self, folder):
        self.model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
        self.processor = AutoProcessor.from_pretrained(folder)
        self.config = self.model.generation_config
        self.extractor = self.processor.feature_extractor

    def features(self, samples):
        return self.extractor(samples, sampling_rate=16000, return_tensors="pt").input_features

    def detect_language(self, samples):
        frames = self.extractor.nb_max_frames
        token = self.model.detect_language(self.features(samples), num_segment_frames=frames).item()
        return next(name for name, known in self.config.lang_to_id.items() if known == token).strip("<|>")

    def logprobs(self, file, ids):
        features = self.features(soundfile.read(file)[0])
        with torch.no_grad():
            return (
                self.model(features, decoder_input_ids=torch.tensor([ids])).logits[0].log_softmax(-1).numpy()
            )

    def transcribe(self, file, language=None, translate=False, timestamps=False, prompt=None):
        """The language and the segments. Each window's features come from its own samples, padded with
        silence, where transformers would cut them from those of the whole recording, and pad with zeros."""
        samples = soundfile.read(file)[0]
        first_time = self.config.no_timestamps_token_id + 1
        options = {"return_timestamps": timestamps or len(samples) > self.extractor.n_samples}
        if self.config.is_multilingual:
            language = language or self.detect_language(samples)
            options |= {"language": language, "task": "translate" if translate else "transcribe"}
        if prompt:
            options["prompt_ids"] = self.processor.get_prompt_ids(prompt, return_tensors="pt")
        if not options["return_timestamps"]:
            times = range(first_time, self.model.config.vocab_size)
            options["suppress_tokens"] = [*self.config.suppress_tokens, *times]

        def window(seek, **_):
            return self.features(samples[seek[0] * self.extractor.hop_length :])

        def with_stated_times(seek_sequence, time_offset, cut=self.model._retrieve_segment, **others):
            """transformers starts a lone segment with its window, whatever its timestamp says."""
            segments, step = cut(seek_sequence=seek_sequence, time_offset=time_offset, **others)
            rows = [token - first_time for token in seek_sequence.tolist() if token >= first_time]
            segments[0]["start"] = time_offset[0] + (rows[0] * ROW_SECONDS if rows else 0)
            if len(rows) < 2:
                segments[0]["end"] = time_offset[0] + self.extractor.chunk_length
            return segments, step

        frames = len(samples) // self.extractor.hop_length - SHORTEST_REST + 1
        with patch.multiple(self.model, _get_input_segment=window, _retrieve_segment=with_stated_times):
            unread = torch.zeros(1, self.extractor.feature_size, frames)
            segments = self.model.generate(unread, return_segments=True, **options)["segments"][0]

        def described(segment):
            words = [token for token in segment["tokens"].tolist() if token < self.config.eos_token_id]
            times = [min(float(segment[end]), len(samples) / 16000) for end in ["start", "end"]]
            return (*times, self.processor.tokenizer.backend_tokenizer.decode(words))

        return language or "en", [segment for segment in map(described, segments) if segment[2].strip()]


def comparable(segments):
    return [(round(start, 3), round(end, 3), text.strip()) for start, end, text in segments]
