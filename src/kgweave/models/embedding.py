"""The two ways to state a model's formula: over vectors, or over whole triples."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from kgweave.graph.data import TrainingData
from kgweave.graph.directions import is_backwards, undirected
from kgweave.kernels.comparisons import Comparison
from kgweave.kernels.memory import release_gaps
from kgweave.kernels.products import prepared, product
from kgweave.models.settings import EmbeddingSettings
from kgweave.training.negatives import Rivals
from kgweave.training.table import ALL, Ids, Table
from kgweave.training.workspace import Tensors

_TRIPLES_AT_ONCE = 2048

T = TypeVar("T")


class Embedding(nn.Module):
    """A model whose weights are trained by setting true answers against wrong ones."""

    Settings: ClassVar[type[EmbeddingSettings]] = EmbeddingSettings
    by_relation = False  # whether a candidate's vector depends on the relation
    relations_per_batch: ClassVar[int] = 4  # if `in_runs`
    shares_queries: ClassVar[bool] = False  # whether a query costs so much that answers share it
    checked_triples: ClassVar[int] = 1000  # how many validation triples decide on stopping
    update_pace: ClassVar[float] = 1.0  # of the learning rate, when taking in new triples
    uses_sentences: ClassVar[bool] = False  # whether a corpus is linked for `data.sentences`

    entities: Table
    data: TrainingData  # there from `initialise` on

    def __init__(self, entities: int, relations: int, settings: Any) -> None:
        super().__init__()
        self.settings = settings
        self.entity_count = entities
        self._kept: dict[str, Any] = {}
        self.build(entities, relations)
        for name in ("entities", "relations"):
            if table := getattr(self, name, None):
                table.norms = settings.norms

    def build(self, entities: int, relations: int) -> None:
        """Make the tables and layers."""
        raise NotImplementedError

    def attach(self, data: TrainingData) -> Self:
        for part in self.modules():
            if isinstance(part, Embedding):
                part.data = data
        return self

    def initialise(self) -> None:
        """Fill the tables, which are made empty so that loading a model is quick."""
        for table in self.modules():
            if isinstance(table, Table):
                table.weight.normal_(std=1e-3)

    def start_from(self, other: Any) -> None:
        """Take the weights of the simpler model that this one's paper trains first."""
        raise NotImplementedError

    @property
    def in_runs(self) -> bool:
        """Whether a batch should hold few relations, because each one costs much."""
        return self.by_relation

    def prepare(self, edges: np.ndarray, rivals: Rivals) -> Rivals:
        """Get ready to learn a batch of edges (B, 3), and choose among its wrong answers."""
        return rivals

    def scores(self, queries: Tensor, *candidates: Ids) -> list[Tensor]:
        """Score queries (B, 2) against each set of entities: ALL, (1, M) or (B, K)."""
        raise NotImplementedError

    def extra_loss(self, edges: Tensor, scores: Tensor) -> Tensor | float:
        """What the model adds to the loss of a batch of edges (B, 3), which scored (B,)."""
        return 0.0

    def score_all(self, queries: np.ndarray) -> np.ndarray:
        return self.score_on_device(queries).cpu().numpy()

    @torch.no_grad()
    def score_on_device(self, queries: np.ndarray) -> Tensor:
        return self.scores(self.tensor(queries), ALL)[0]

    @torch.no_grad()
    def score_edges(self, edges: np.ndarray) -> np.ndarray:
        """(n, 3) to (n,)."""
        parts = self.tensor(edges).split(_TRIPLES_AT_ONCE)
        return torch.cat([self.scores(p[:, :2], p[:, 2:])[0][:, 0] for p in parts]).cpu().numpy()

    def entity_vectors(self) -> Tensor:
        """(N, d), to export and to compare entities by."""
        return self.entities.weight

    def kept(self, name: str, compute: Callable[[], T]) -> T:
        """Something that follows from the weights; computed only once while they stand still."""
        if self.training:
            return compute()
        if name not in self._kept:
            with torch.no_grad():
                self._kept[name] = compute()
        return self._kept[name]

    def train(self, mode: bool = True) -> Self:
        self._kept = {}  # the weights may have changed, or be about to
        return super().train(mode)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(next(self.buffers()).device)

    def compared(
        self, comparison: Comparison, vectors: Tensor, rows: Callable[[Ids], Tensor], ids: Ids
    ) -> Tensor:
        """Vectors (B, d) against the `rows` (M, d) of a set of entities: ALL, (1, M) or (B, K)."""
        if isinstance(ids, slice) or len(ids) == 1:
            return comparison.all_pairs(vectors, rows(ids if isinstance(ids, slice) else ids[0]))
        if ids.shape[1] == 1:
            return comparison.paired(vectors, rows(ids[:, 0]))[:, None]
        if ids.numel() >= 2 * self.entity_count:  # nearly all are met: gather none
            return comparison.chosen(vectors, rows(ALL), ids)
        distinct, choices = ids.unique(return_inverse=True)
        return comparison.chosen(vectors, rows(distinct), choices)


class VectorModel(Embedding):
    """score = comparison(query(anchor, relation), candidate(entity))."""

    comparison: ClassVar[Comparison] = Comparison.DOT

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        """Entities (B,) and directed relations (B,) to vectors (B, d)."""
        raise NotImplementedError

    def candidates(self, entities: Ids, relation: Tensor) -> Tensor:
        """Entities (M,) to vectors (M, d). `relation` (1,) may be used if `by_relation`."""
        return self.entities(entities)

    def scores(self, queries: Tensor, *candidates: Ids) -> list[Tensor]:
        if not self.by_relation:
            return self._compare(queries, candidates)
        kinds, order = undirected(queries[:, 1]).sort(stable=True)
        groups = order.split(kinds.unique_consecutive(return_counts=True)[1].tolist())
        parts = [
            self._compare(queries[rows], [c if _is_shared(c) else c[rows] for c in candidates])  # type: ignore[index]
            for rows in groups
        ]
        return [torch.cat(scores)[order.argsort()] for scores in zip(*parts, strict=True)]

    @torch.no_grad()
    def score_on_device(self, queries: np.ndarray) -> Tensor:
        if self.training or self.by_relation or self.comparison is not Comparison.DOT:
            return super().score_on_device(queries)
        release_gaps()
        anchors, relations = self.tensor(queries).T.contiguous()
        everyone = self.kept("candidates", lambda: prepared(self.candidates(ALL, relations[:1])))
        return product(self.query(anchors, relations), everyone)

    def _compare(self, queries: Tensor, candidates: Any) -> list[Tensor]:
        if self.shares_queries:
            distinct, which = queries.unique_consecutive(return_inverse=True, dim=0)
            # Batch normalisation needs two rows.
            distinct = distinct.expand(max(2, len(distinct)), -1)
            vectors = self.query(*distinct.T.contiguous()).index_select(0, which)
        else:
            vectors = self.query(*queries.T.contiguous())
        rows = partial(self.candidates, relation=queries[:1, 1])
        return [self.compared(self.comparison, vectors, rows, ids) for ids in candidates]


class TripleModel(Embedding):
    """A model that can only score whole triples."""

    checked_triples = 100

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """Ids (n,) of each slot to scores (n,)."""
        raise NotImplementedError

    def scores(self, queries: Tensor, *candidates: Ids) -> list[Tensor]:
        everyone = torch.arange(self.entity_count, device=queries.device)[None]
        sets = (ids if isinstance(ids, Tensor) else everyone for ids in candidates)
        return [self._score_set(queries, ids) for ids in sets]

    def _score_set(self, queries: Tensor, ids: Tensor) -> Tensor:
        anchors, relations, answers = torch.broadcast_tensors(queries[:, :1], queries[:, 1:], ids)
        turned = is_backwards(relations)
        slots = (
            answers.where(turned, anchors),
            undirected(relations),
            anchors.where(turned, answers),
        )
        parts = zip(*(slot.flatten().split(_TRIPLES_AT_ONCE) for slot in slots), strict=True)
        return torch.cat([self.score(*part) for part in parts]).view(anchors.shape)


def grown(module: nn.Module, state: Tensors) -> Any:
    """Load weights that may have fewer rows than the module."""
    weights = module.state_dict()
    for name, old in state.items():
        weights[name][tuple(map(slice, old.shape))] = old
    return module


def _is_shared(ids: Ids) -> bool:
    return isinstance(ids, slice) or len(ids) == 1


def some_of(edges: Tensor, count: int) -> np.ndarray:
    """A random few of a batch's edges (B, 3)."""
    return edges.cpu()[torch.randperm(len(edges))[:count]].numpy()
