"""How a column lies in memory. A kernel is compiled for the storage of each of its columns."""

from __future__ import annotations

from typing import Literal, NamedTuple

MOST_CATEGORIES = 64


class Storage(NamedTuple):
    """A kernel gets each column as a list of words, in the order given here.

    - `masked` comes first: the address of one byte a row, which is not 0 for None.
    - `dense` and `scalar`: the address of the items, or of the one item that all rows share.
    - `text`, a string that all rows share: the address of its bytes, their number, and the first eight as a word.
    - `strided`: the address and the stride in bytes.
    - `offsets`, Arrow's strings: the addresses of the offsets and of the bytes, and how many bytes there are (8 or
      more).
    - `views`, Arrow's string views: the address of the views, and that of a table of the buffers' addresses.
    - `dictionary`: the address of the codes, then the words of `values`.
    - `categories`, a dictionary of at most `MOST_CATEGORIES` strings: the same, with their number after the address.
    """

    form: Literal["dense", "strided", "scalar", "text", "offsets", "views", "dictionary", "categories"]
    dtype: str
    """NumPy's name for an item, an offset or a code, without the byte order."""
    swapped: bool = False
    masked: bool = False
    ticks: tuple[int, int] = (1, 1)
    """For times: an item is multiplied by the first and floor-divided by the second."""
    values: Storage | None = None

    @property
    def words(self) -> int:
        own = {"strided": 2, "text": 3, "offsets": 3, "views": 2, "categories": 2}.get(self.form, 1)
        return self.masked + own + (self.values.words if self.values else 0)
