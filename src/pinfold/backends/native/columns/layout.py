"""The words through which a kernel finds its inputs and its results."""

from __future__ import annotations

from typing import NamedTuple

from pinfold.backends.native.columns.readers import word_count
from pinfold.boundary.storage import Schema, Storage


class Bitmap(NamedTuple):
    """A buffer of bits. For each batch, `word` is made to point at the same flags as bytes."""

    word: int
    source: int
    """The word with the bitmap's address. For an input, the next has the bit that row 0 would have."""
    is_mask: bool


class Layout:
    """The index of each word: `inputs` has a range for each input, and `outputs` a word for each buffer of a result."""

    def __init__(self, schema: Schema) -> None:
        self.count = 0
        self.inputs = [self._take(word_count(source)) for _, source in schema.inputs]
        self.outputs = [self._take(len(storage.buffers) if storage else 0) for storage in schema.results]
        self.unpacked: dict[int, Bitmap] = {}
        self.packed: dict[int, Bitmap] = {}
        for words, (_, source) in zip(self.inputs, schema.inputs, strict=True):
            if isinstance(source, Storage) and source.format:
                if source.masked:
                    self.unpacked[words[0]] = Bitmap(words[0], self._take(2)[0], is_mask=True)
                if source.dtype == "?":
                    self.unpacked[words[-1]] = Bitmap(words[-1], self._take(2)[0], is_mask=False)
        for words, storage in zip(self.outputs, schema.results, strict=True):
            for word, dtype in zip(words, storage.buffers if storage else (), strict=True):
                if dtype is None:
                    self.packed[word] = Bitmap(word, self._take(1)[0], is_mask=word != words[-1])

    def _take(self, count: int) -> range:
        self.count += count
        return range(self.count - count, self.count)
