"""The words that occur with each entity, and those that two entities share."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np

from kgweave.graph.data import TrainingData
from kgweave.kernels.compiled import f32, serial
from kgweave.text.hashing import PADDING, bucket
from kgweave.text.wording import content_words, entity_words

_MOST_MENTIONS = 300_000
_COMMON_SHARE = 0.01
_FEWEST_COMMON = 20


def sentence_words(data: TrainingData) -> tuple[np.ndarray, list[list[str]]]:
    """The pair (n, 2) and the content words of evenly spread mentions of the corpus."""
    own = data.sentences
    taken = slice(None, None, len(own) // _MOST_MENTIONS + 1)
    return own.pairs[taken], list(map(content_words, own.texts.take(own.rows[taken]).to_pylist()))


class Companions(NamedTuple):
    """Each entity's commonest hashed `words` (N, K), in its description and in the sentences that
    mention it, and their `counts` (N, K); then PADDING, with a count of 0.
    """

    words: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, data: TrainingData, buckets: int, most: int) -> Self:
        met = [Counter(text) for text in entity_words(data.entities)]
        for pair, text in zip(*sentence_words(data), strict=True):
            for entity in pair:
                met[entity].update(text)
        out = cls(np.full((len(met), most), PADDING), np.zeros((len(met), most), f32))
        for entity, counter in enumerate(met):
            for place, (word, count) in enumerate(counter.most_common(most)):
                out.words[entity, place], out.counts[entity, place] = bucket(word, buckets), count
        return out

    def telling(self) -> Self:
        """Without the words that so many entities have that sharing one says little."""
        holders = np.bincount(self.words.ravel())[self.words]
        is_kept = holders <= max(_FEWEST_COMMON, _COMMON_SHARE * len(self.words))
        return self._replace(words=self.words * is_kept, counts=self.counts * is_kept)


@serial
def shared_words(
    own: Companions, buckets: int, anchors: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """A row (n, 3) for each word that an anchor (B,) shares with a candidate (B or 1, M): their
    place in the flattened (B, M), the word, and the smaller of its two counts.
    """
    counts, width = np.zeros(buckets, f32), candidates.shape[1]
    found = [0] * 0  # typed, for Numba
    for i, anchor in enumerate(anchors):
        counts[own.words[anchor]] = own.counts[anchor]
        for j, candidate in enumerate(candidates[i % len(candidates)]):
            for k in range(own.words.shape[1]):
                count = counts[own.words[candidate, k]]
                if count:
                    least = int(min(count, own.counts[candidate, k]))
                    found.extend((i * width + j, own.words[candidate, k], least))
        counts[own.words[anchor]] = 0
    return np.array(found).reshape(-1, 3)
