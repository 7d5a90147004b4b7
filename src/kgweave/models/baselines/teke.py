"""TEKE: the words that occur with entities move their vectors, and their relation's."""

from functools import cached_property, partial

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from kgweave.graph.directions import is_backwards
from kgweave.kernels.compiled import array
from kgweave.kernels.products import linear
from kgweave.models.baselines.geometric import TransE, signed
from kgweave.models.settings import Buckets, Dim
from kgweave.text.cooccurrence import Companions, sentence_words, shared_words
from kgweave.text.hashing import bucket
from kgweave.text.word_vectors import word_vectors
from kgweave.text.wording import entity_words
from kgweave.training.table import ALL, Ids

_PAIRS_AT_ONCE = 8192


class TEKESettings(TransE.Settings.with_defaults(epochs=20)):  # type: ignore[misc]
    buckets: Buckets = 2**16
    word_dim: Dim = Field(default=64, description="real numbers in a word's vector")
    tokens: int = Field(default=16, ge=1, le=512, description="words kept for each entity")


class TEKE(TransE):
    """TransE of e + n(e)·A and r + n(h,t)·B, where n is a mean of word vectors (Wang & Li 2016)."""

    Settings = TEKESettings
    uses_sentences = True
    words: Tensor

    def build(self, entities: int, relations: int) -> None:
        super().build(entities, relations)
        own = self.settings
        self.register_buffer("words", torch.zeros(own.buckets, own.word_dim))
        self.of_entity = nn.Parameter(torch.zeros(own.dim, own.word_dim))
        self.of_pair = nn.Parameter(torch.zeros(own.dim, own.word_dim))

    def initialise(self) -> None:
        super().initialise()
        texts = entity_words(self.data.entities) + sentence_words(self.data)[1]
        seed = int(torch.randint(2**31, ()))
        words, vectors = word_vectors(texts, self.settings.word_dim, None, seed)
        centred = torch.from_numpy(vectors - vectors.sum(0) / max(1, len(words)))
        rows = torch.tensor([bucket(w, self.settings.buckets) for w in words], dtype=torch.long)
        self.words.index_add_(0, rows, centred)

    def candidates(self, entities: Ids, relation: Tensor) -> Tensor:
        def moved() -> Tensor:
            return self.entities(entities) + linear(self._contexts[entities], self.of_entity)

        return self.kept("candidates", moved) if entities is ALL else moved()

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        return self.candidates(anchors, relations) + signed(self.relations, relations)

    def scores(self, queries: Tensor, *candidates: Ids) -> list[Tensor]:
        vectors = self.query(*queries.T.contiguous())
        return [self._scores(queries, vectors, ids) for ids in candidates]

    def _scores(self, queries: Tensor, vectors: Tensor, ids: Ids) -> Tensor:
        """Few pairs share a word; only those are scored again, with n(h,t)."""
        rows = partial(self.candidates, relation=queries[:1, 1])
        scores = self.compared(self.comparison, vectors, rows, ids)
        if isinstance(ids, slice):
            ids = torch.arange(self.entity_count, device=queries.device)[None]
        asked = self.settings.buckets, array(queries[:, 0].cpu()), array(ids.cpu())
        places, words, weights = self.tensor(shared_words(self._telling, *asked)).T.contiguous()
        if not len(places):
            return scores
        pairs, counts = places.unique_consecutive(return_counts=True)
        between = self._mean(words, weights.float(), counts)
        owners, ends = pairs // ids.shape[1], ids.expand(scores.shape).flatten()[pairs]
        between *= 1 - 2 * is_backwards(queries[owners, 1:])
        again = [
            self.comparison.paired(vectors[own] + linear(shared, self.of_pair), rows(end))
            for own, shared, end in zip(
                *(part.split(_PAIRS_AT_ONCE) for part in (owners, between, ends)), strict=True
            )
        ]
        return scores.flatten().index_copy(0, pairs, torch.cat(again)).view(scores.shape)

    def _mean(self, words: Tensor, weights: Tensor, counts: Tensor) -> Tensor:
        """The weighted means (n, word_dim) of runs of words, which are `counts` (n,) long."""
        starts = counts.cumsum(0) - counts
        sums = embedding_bag(words, self.words, starts, mode="sum", per_sample_weights=weights)
        return sums / torch.segment_reduce(weights, "sum", lengths=counts).clamp(min=1)[:, None]

    @cached_property
    def _companions(self) -> Companions:
        return Companions.of(self.data, self.settings.buckets, self.settings.tokens)

    @cached_property
    def _telling(self) -> Companions:
        return self._companions.telling()

    @cached_property
    def _contexts(self) -> Tensor:
        """n(e) (N, word_dim)."""
        words, weights = map(self.tensor, self._companions)
        counts = torch.full_like(words[:, 0], words.shape[1])
        return self._mean(words.flatten(), weights.flatten(), counts)
