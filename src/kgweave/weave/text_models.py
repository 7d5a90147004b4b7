"""Embeddings over frozen text vectors. No weight belongs to an entity, so new ones are answered."""

from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from kgweave.graph.directions import directed_count, edges_of, inverse
from kgweave.kernels.products import training_dtype
from kgweave.models.embedding import VectorModel
from kgweave.models.settings import EmbeddingSettings
from kgweave.training.layers import Dense, QuickDropout
from kgweave.training.table import Ids, Table

_SHARPNESS = 22.0
_DROPOUT = 0.3  # an entity's neighbours identify it, so its facts could be learned by heart
_NEIGHBOURS_WEIGHT = 0.35
_ENTITIES_AT_ONCE = 4096
_KINDS = 64  # directed relations beyond so many are counted together


class TextModel(VectorModel):
    """The cosine between two residual networks; the query's is gated by the relation."""

    texts: Tensor

    def __init__(self, texts: Tensor, relations: int, settings: EmbeddingSettings) -> None:
        super().__init__(len(texts), relations, settings)
        self.register_buffer("texts", texts, persistent=False)
        dim, hidden = texts.shape[1], settings.dim
        inputs = self.input_width(dim)
        self.gates = nn.ModuleList(
            Table(directed_count(relations), width) for width in (hidden, hidden, dim, dim)
        )
        self.ask = nn.ModuleList([Dense(inputs, hidden), Dense(hidden, dim)])
        self.answer = nn.ModuleList([Dense(inputs, hidden), Dense(hidden, dim)])

    def build(self, entities: int, relations: int) -> None:
        pass

    def input_width(self, dim: int) -> int:
        return dim

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        texts = self._scaled(self.texts[anchors])
        return _SHARPNESS * normalize(self._asked(texts, texts, relations).float())

    def candidates(self, entities: Ids, relation: Tensor) -> Tensor:
        texts = self._scaled(self.texts[entities])
        return normalize(self._answered(texts, texts))

    def _asked(self, texts: Tensor, inputs: Tensor, relations: Tensor) -> Tensor:
        hidden = self.ask[0](inputs)
        gate, bias, keep, offset = (t(relations).to(hidden.dtype) for t in self.gates)
        hidden = torch.addcmul(hidden + 4 * bias, hidden, 4 * gate).relu()
        texts = texts.to(hidden.dtype)
        return torch.addcmul(texts + self.ask[1](hidden) + 4 * offset, texts, 4 * keep)

    def _answered(self, texts: Tensor, inputs: Tensor) -> Tensor:
        return texts + self.answer[1](self.answer[0](inputs).relu())

    def _scaled(self, vectors: Tensor) -> Tensor:
        return vectors * vectors.shape[1] ** 0.5


class ContextModel(TextModel):
    """Also reads the text of an entity's neighbours and of those it names, and counts its facts.

    In training, the two ends of a fact are hidden from each other, as those of a missing one are.
    """

    neighbours: Tensor  # (N, d), a sum
    counts: Tensor  # (N, 1) of neighbours
    named: Tensor  # (N, d)
    kinds: Tensor  # (N, _KINDS), counts of facts

    def __init__(
        self,
        texts: Tensor,
        relations: int,
        settings: EmbeddingSettings,
        triples: np.ndarray,
        naming: np.ndarray,
    ) -> None:
        """`triples` (n, 3) are the facts; `naming` (m, 3) lead from texts to those they name."""
        super().__init__(texts, relations, settings)
        edges = edges_of(triples)
        cells = torch.from_numpy(edges[:, 0] * _KINDS + edges[:, 1] % _KINDS)
        kinds = cells.bincount(minlength=len(texts) * _KINDS).float().view(-1, _KINDS)
        self.register_buffer("kinds", kinds, persistent=False)
        neighbours, counts = _sums(texts, edges)
        named, sizes = _sums(texts, naming)
        self.register_buffer("neighbours", neighbours, persistent=False)
        self.register_buffer("counts", counts, persistent=False)
        self.register_buffer("named", named.div_(sizes.clamp(min=1).sqrt()), persistent=False)
        self.leaning = Table(directed_count(relations), texts.shape[1])
        self.answer_leaning = nn.Parameter(torch.zeros(texts.shape[1]))
        self.dropout = QuickDropout(_DROPOUT)

    def input_width(self, dim: int) -> int:
        return 3 * dim + _KINDS

    def scores(self, queries: Tensor, *candidates: Ids) -> list[Tensor]:
        if not self.training:
            return super().scores(queries, *candidates)
        answers, *rivals = candidates
        assert isinstance(answers, Tensor)
        (anchors, relations), answers = queries.T.contiguous(), answers[:, 0]
        vectors = self.query(anchors, relations, answers)
        right = self.comparison.paired(vectors, self.candidates(answers, relations, anchors))
        rows = partial(self.candidates, relation=relations)
        return [right[:, None], *(self.compared(self.comparison, vectors, rows, r) for r in rivals)]

    def query(self, anchors: Tensor, relations: Tensor, hidden: Tensor | None = None) -> Tensor:
        texts, around, inputs = self._described(anchors, relations, hidden)
        leaning = _NEIGHBOURS_WEIGHT + 4 * self.leaning(relations).to(around.dtype)
        moved = torch.addcmul(self._asked(texts, inputs, relations), around, leaning)
        return _SHARPNESS * normalize(moved.float())

    def candidates(self, entities: Ids, relation: Tensor, hidden: Tensor | None = None) -> Tensor:
        if isinstance(entities, slice) and self.entity_count > _ENTITIES_AT_ONCE:
            parts = self.tensor(np.arange(self.entity_count)).split(_ENTITIES_AT_ONCE)
            return torch.cat([self.candidates(part, relation) for part in parts])
        texts, around, inputs = self._described(entities, inverse(relation), hidden)
        leaning = _NEIGHBOURS_WEIGHT + 4 * self.answer_leaning.to(around.dtype)
        return normalize(torch.addcmul(self._answered(texts, inputs), around, leaning).float())

    def _described(
        self, entities: Ids, relations: Tensor, hidden: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Own text (M, d), the neighbours' (M, d), and all the inputs, as they would be without
        the edges by `relations` (M,) to `hidden` (M,).
        """
        around, counts = self.neighbours[entities], self.counts[entities]
        kinds = self.kinds[entities]
        if hidden is not None:
            around, counts = around - self.texts[hidden], counts - 1
            kinds = kinds - one_hot(relations % _KINDS, _KINDS)
        views = self.texts[entities], around * counts.clamp(min=1) ** -0.75, self.named[entities]
        dtype = training_dtype(around.device) if self.training else around.dtype
        texts, around, named = (self._scaled(view.to(dtype)) for view in views)
        inputs = torch.cat([texts, around, named, 3 * kinds.log1p().to(dtype)], dim=1)
        return texts, around, self.dropout(inputs)


def _sums(vectors: Tensor, edges: np.ndarray) -> tuple[Tensor, Tensor]:
    """Each entity's sum (N, d) and count (N, 1) over the distinct ends of its edges (n, 3)."""
    ones, shape = np.ones(len(edges), np.float32), (len(vectors), len(vectors))
    links = sparse.csr_array((ones, (edges[:, 0], edges[:, 2])), shape).sign()
    return torch.from_numpy(links @ vectors.numpy()), torch.from_numpy(links.sum(1))[:, None]
