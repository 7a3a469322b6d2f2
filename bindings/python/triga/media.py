import os
from dataclasses import dataclass, field
from typing import Literal

from triga import _structs

Source = str | os.PathLike[str] | bytes | bytearray | memoryview  # a file's path, or its bytes


@dataclass(frozen=True)
class Media:
    """A part of a message's content. Its format is told from its bytes, when a request uses it."""

    kind: Literal["image", "audio"]
    source: Source = field(repr=False)

    @staticmethod
    def image(source: Source) -> "Media":
        """JPEG, PNG or WebP."""
        return Media("image", source)

    @staticmethod
    def audio(source: Source) -> "Media":
        """WAV, FLAC, Ogg or MP3."""
        return Media("audio", source)

    def _to_struct(self) -> _structs.Media:
        kind = _structs.MEDIA_KINDS[self.kind]
        if isinstance(self.source, str | os.PathLike):
            return _structs.Media(kind=kind, path=self.source)
        if not isinstance(self.source, bytes | bytearray | memoryview):
            raise TypeError(
                f"the {self.kind} must be a file's path or bytes, not {type(self.source).__name__}"
            )
        data = bytes(self.source)
        return _structs.Media(kind=kind, data=data, size=len(data))
