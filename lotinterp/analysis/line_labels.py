"""The saved labels of lines, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

UNKNOWN = "und"


@dataclass(frozen=True)
class LineLabels:
    """All the lines of some texts, in order: the text that each is in, and its label's index in `names`."""

    texts: int
    text: NDArray[np.int32]
    label: NDArray[np.int32]
    names: list[str]

    @classmethod
    def parse(cls, column: pd.Series) -> LineLabels:
        """From one string of labels for each text."""
        lists = pc.split_pattern(pa.array([text or None for text in column], pa.large_string()), " ")
        encoded = pc.list_flatten(lists).dictionary_encode()
        sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
        text = np.repeat(np.arange(len(column), dtype=np.int32), sizes)
        return cls(len(column), text, encoded.indices.to_numpy(), encoded.dictionary.to_pylist())

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.text, minlength=self.texts)

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        """For each name, whether it is a language."""
        return np.array([name != UNKNOWN for name in self.names], dtype=bool)

    @cached_property
    def counts(self) -> sparse.csr_array:
        """(text, label)."""
        ones = np.ones(len(self.text), dtype=np.int32)
        return sparse.coo_array((ones, (self.text, self.label)), shape=(self.texts, len(self.names))).tocsr()

    @cached_property
    def shares(self) -> sparse.csr_array:
        """(text, label): each text's composition."""
        return sparse.csr_array(self.counts / np.maximum(self.sizes, 1)[:, None])

    def steps(self) -> pd.DataFrame:
        """Each line of known language that follows another: its `text`, `position` from 0 to 1, and `switch`."""
        lines = np.flatnonzero(self.known[self.label])
        text, label = self.text[lines], self.label[lines]
        follows = text[1:] == text[:-1]
        lines, text = lines[1:][follows], text[1:][follows]
        # The break before line i of n lies at (i - 1/2) / (n - 1), so short texts favour neither end.
        position = (lines - (np.cumsum(self.sizes) - self.sizes)[text] - 0.5) / (self.sizes[text] - 1)
        return pd.DataFrame({"text": text, "position": position, "switch": (label[1:] != label[:-1])[follows]})
