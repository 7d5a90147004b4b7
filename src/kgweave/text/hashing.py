"""Words as rows of a table, without a vocabulary to keep or to grow."""

from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

import numpy as np

PADDING = 0


@lru_cache(2**18)
def bucket(word: str, buckets: int) -> int:
    return 1 + crc32(word.encode()) % (buckets - 1)


def hashed(texts: Iterable[list[str]], buckets: int, tokens: int) -> np.ndarray:
    """The first words (n, tokens) of each text, then PADDING."""
    rows = ([bucket(word, buckets) for word in text[:tokens]] for text in texts)
    padded = [row + [PADDING] * (tokens - len(row)) for row in rows]
    return np.array(padded, np.int64).reshape(-1, tokens)
