"""The sentence model of Zhang & Shi (2021): from a pair's bag of sentences to its relation."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, pad

from kgweave.graph.sentences import Sentences
from kgweave.text.wording import words
from kgweave.training.layers import Dense
from kgweave.training.table import Table

PADDING, UNKNOWN, FIRST_WORD = range(3)

_FARTHEST = 100  # positions beyond this are alike
_CACHED = 200_000


class Bags:
    """Sentences as numbered words, in which a mention is one token."""

    def __init__(self, sentences: Sentences, vocabulary: list[str], tokens: int) -> None:
        self.sentences, self.tokens = sentences, tokens
        self._numbers = {word: number for number, word in enumerate(vocabulary, FIRST_WORD)}
        self._numbered = lru_cache(_CACHED)(self._number)

    def of(self, pairs: np.ndarray, most: int, seed: int) -> tuple[np.ndarray, ...]:
        """Up to `most` sentences for each (head, tail) of (n, 2), which must all have a bag.

        Returns their words (m, L), where the head and the tail stand (m, 2), and their pair (m,).
        """
        starts, stops = self.sentences.bags(*pairs.T)
        owners, places = np.nonzero(np.arange(most) < (stops - starts)[:, None])
        rows = starts[owners] + (places + seed) % (stops - starts)[owners]
        numbered, ends = zip(*map(self._numbered, rows.tolist()), strict=True)
        ids = np.full((len(rows), max(map(len, numbered))), PADDING)
        for row, own in zip(ids, numbered, strict=True):
            row[: len(own)] = own
        is_turned = pairs[owners, :1] > pairs[owners, 1:]
        return ids, np.where(is_turned, np.array(ends)[:, ::-1], np.array(ends)), owners

    def _number(self, row: int) -> tuple[np.ndarray, tuple[int, int]]:
        """A long sentence keeps the words nearest to the mentions."""
        text = self.sentences.texts[self.sentences.rows[row]].as_py()
        spans = self.sentences.spans[row].tolist()
        (start, stop), (later_start, later_stop) = sorted(spans)
        parts = text[:start], text[stop:later_start], text[max(stop, later_stop) :]
        before, between, after = ([self._numbers.get(w, UNKNOWN) for w in words(p)] for p in parts)
        half = (self.tokens - 2) // 2
        del between[half : max(half, len(between) - half)]
        spare = (self.tokens - 2 - len(between)) // 2
        before = before[max(0, len(before) - spare) :]
        ends = len(before), len(before) + len(between) + 1
        ids = np.array([*before, UNKNOWN, *between, UNKNOWN, *after[:spare]], np.int32)
        return ids, ends if spans[0] <= spans[1] else ends[::-1]


class SentenceCNN(nn.Module):
    """q = max tanh(W·z + b) over windows z of three; s = Σ softmax((t - h)·tanh(W_s·q + b_s))·q."""

    def __init__(self, vocabulary: int, relations: int, settings: Any) -> None:
        super().__init__()
        self.settings = settings
        self.words = Table(FIRST_WORD + vocabulary, settings.dim)
        self.positions = nn.ModuleList(
            Table(2 * _FARTHEST + 1, settings.position_dim) for _ in "ht"
        )
        self.filters = Dense(3 * (settings.dim + 2 * settings.position_dim), settings.filters)
        self.keys = nn.Linear(settings.filters, settings.dim)
        self.relations = nn.Parameter(torch.zeros(relations, settings.filters))

    def initialise(self, vectors: Tensor) -> None:
        self.words.weight[:FIRST_WORD], self.words.weight[FIRST_WORD:] = 0, vectors
        for table in self.positions:
            table.get_buffer("weight").uniform_(-0.25, 0.25)

    def forward(self, ends: Tensor, ids: Tensor, places: Tensor, owners: Tensor) -> Tensor:
        """The logits (n, R) of pairs whose head and tail have the vectors `ends` (n, 2, d).

        The other arguments are those that `Bags.of` gives.
        """
        sentences = self.encoded(ends[owners], ids, places)
        bags = self.attention(ends, sentences, owners) @ sentences
        return dropout(bags, self.settings.dropout, self.training) @ self.relations.T

    def encoded(self, ends: Tensor, ids: Tensor, places: Tensor) -> Tensor:
        """q (m, F) of each sentence. A mention's word vector is its entity's (m, 2, d)."""
        rows, columns = (ids != PADDING).nonzero().T
        starts = torch.searchsorted(rows.contiguous(), torch.arange(len(ids), device=ids.device))
        mentions = (starts[:, None] + places).flatten()
        distinct, which = ids[rows, columns].unique(return_inverse=True)
        vectors = (
            self.words(distinct).index_select(0, which).index_copy(0, mentions, ends.flatten(0, 1))
        )
        offsets = (columns[:, None] - places[rows]).clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        sides = (
            table(own.contiguous()) for table, own in zip(self.positions, offsets.T, strict=True)
        )
        # The sentences lie end to end, so a window must not see the one before or after.
        inputs, follows = torch.cat([vectors, *sides], dim=1), (columns[1:] > 0)[:, None]
        earlier, later = (
            pad(inputs[:-1] * follows, (0, 0, 1, 0)),
            pad(inputs[1:] * follows, (0, 0, 0, 1)),
        )
        windows = self.filters(torch.cat([earlier, inputs, later], dim=1)).float()
        grid = windows.new_full((*ids.shape, windows.shape[1]), -torch.inf)
        return grid.index_put((rows, columns), windows).max(1).values.tanh()

    def attention(self, ends: Tensor, sentences: Tensor, owners: Tensor) -> Tensor:
        """The weight (n, m) of each sentence in each bag; t - h stands for the relation."""
        fits = (ends[:, 1] - ends[:, 0]) @ self.keys(sentences).tanh().T
        is_own = owners == torch.arange(len(ends), device=owners.device)[:, None]
        return fits.masked_fill(~is_own, -torch.inf).softmax(1)
