"""TransE with the words of the entities' descriptions."""

from functools import cached_property

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from kgweave.graph.directions import undirected
from kgweave.models.baselines.factorisation import MOST_RIVAL_RELATIONS
from kgweave.models.baselines.geometric import TransE, signed
from kgweave.models.embedding import VectorModel, some_of
from kgweave.models.settings import Buckets, EmbeddingSettings, Penalty, Settings, TextWeight
from kgweave.text.hashing import PADDING, hashed
from kgweave.text.wording import entity_words
from kgweave.training.layers import Dense
from kgweave.training.losses import picking_loss
from kgweave.training.negatives import Rivals
from kgweave.training.table import ALL, Ids, Table

_POOL = 4
_ENTITIES_AT_ONCE = 2048
_ALIGNED = 256  # entities of a batch whose words are read, and wrong answers for each
_WINDOW = 5


class WordSettings(Settings):
    buckets: Buckets = 2**16
    tokens: int = Field(default=20, ge=2, le=512, description="words taken from a description")


class _Described(VectorModel):
    words: Table

    @cached_property
    def texts(self) -> Tensor:
        """Each entity's hashed words (N, tokens)."""
        own = self.settings
        return self.tensor(hashed(entity_words(self.data.entities), own.buckets, own.tokens))


class DKRLSettings(WordSettings, TransE.Settings.with_defaults(dim=100, epochs=15)):  # type: ignore[misc]
    pass


class DKRL(_Described, TransE):
    """The mean of -‖h + r - t‖₁ over each end's own vector and a CNN's of it (Xie et al. 2016)."""

    Settings = DKRLSettings

    def build(self, entities: int, relations: int) -> None:
        super().build(entities, relations)
        dim = self.settings.dim
        self.words = Table(self.settings.buckets, dim)
        self.first, self.second = Dense(2 * dim, dim), Dense(dim, dim)

    def initialise(self) -> None:
        super().initialise()
        self.words.weight.normal_(std=0.05)

    def encoded(self, entities: Tensor) -> Tensor:
        """(n, d): windows of two words, the maximum of every four, a second layer, the mean."""
        ids = pad(self.texts[entities], (0, 1 + -self.settings.tokens % _POOL), value=PADDING)
        distinct, which = ids.unique(return_inverse=True)
        vectors = self.words(distinct) * (distinct != PADDING)[:, None]
        pairs = which.unfold(1, 2, 1).flatten()
        windows = self.first(vectors.index_select(0, pairs).view(-1, 2 * self.settings.dim))
        pooled = windows.view(len(ids), -1, _POOL, self.settings.dim).amax(2).tanh()
        is_read = (ids[:, :-1:_POOL] != PADDING)[:, :, None]
        return ((self.second(pooled) * is_read).float().sum(1) / is_read.sum(1).clamp(min=1)).tanh()

    def prepare(self, edges: np.ndarray, rivals: Rivals) -> Rivals:
        self._batch_ids = self.tensor(np.union1d(edges[:, ::2], rivals.ids))
        self._batch_vectors = self.encoded(self._batch_ids)
        return rivals

    def described(self, entities: Ids) -> Tensor:
        def everyone() -> Tensor:
            ids = torch.arange(self.entity_count, device=self.texts.device)
            return torch.cat([self.encoded(part) for part in ids.split(_ENTITIES_AT_ONCE)])

        if not self.training or isinstance(entities, slice):
            return self.kept("described", everyone)[entities]
        places = torch.searchsorted(self._batch_ids, entities.contiguous())
        return self._batch_vectors.index_select(0, places)

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        moves = signed(self.relations, relations)
        own, read = self.entities(anchors) + moves, self.described(anchors) + moves
        return torch.cat([own, own, read, read], dim=1) / 4

    def candidates(self, entities: Ids, relation: Tensor) -> Tensor:
        def joined() -> Tensor:
            return torch.cat([self.entities(entities), self.described(entities)] * 2, dim=1) / 4

        return self.kept("candidates", joined) if entities is ALL else joined()


_Settings = EmbeddingSettings.with_defaults(epochs=20, filtered=True, self_negative=True)


class DESPSettings(WordSettings, _Settings):  # type: ignore[valid-type,misc]
    penalty: Penalty = 0.005
    text_weight: TextWeight = 0.1


class DESP(_Described):
    """-½‖h + r - t‖₂², with each entity drawn to its description's words (Zhong et al. 2015)."""

    Settings = DESPSettings

    def build(self, entities: int, relations: int) -> None:
        dim, buckets = self.settings.dim, self.settings.buckets
        self.entities, self.relations = Table(entities, dim), Table(relations, dim)
        self.words, self.companions = Table(buckets, dim), Table(buckets, dim)

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        moves = signed(self.relations, relations)
        return _near(self.entities(anchors, self.settings.penalty) + moves)

    def candidates(self, entities: Ids, relation: Tensor) -> Tensor:
        return _point(self.entities(entities))

    def extra_loss(self, edges: Tensor, scores: Tensor) -> Tensor:
        """P(r | h, t); then P(w | e), P(e | w), and P(v | w) for a word v close after w."""

        def pick(vectors: Tensor, table: Table, answers: Tensor, most: int = _ALIGNED) -> Tensor:
            count = len(table.weight)
            return picking_loss(
                _near(vectors), lambda ids: _point(table(ids)), answers, count, most
            )

        forwards = self.tensor(some_of(edges[: len(edges) // 2], _ALIGNED))
        heads, relations, tails = forwards.T.contiguous()
        steps = self.entities(tails) - self.entities(heads)
        loss = pick(steps, self.relations, undirected(relations), MOST_RIVAL_RELATIONS) / 2
        entities = torch.randint(self.entity_count, (_ALIGNED,), device=edges.device)
        lengths = (self.texts[entities] != PADDING).sum(1)
        entities, lengths = entities[lengths > 0], lengths[lengths > 0]
        if not len(entities) or not self.settings.text_weight:
            return loss
        places = torch.randint_like(lengths, 2**31) % lengths
        later = (places + torch.randint_like(lengths, 1, _WINDOW)) % lengths
        words, companions = self.texts[entities, places], self.texts[entities, later]
        text = pick(self.entities(entities), self.words, words)
        text += pick(self.words(words), self.entities, entities)
        text += pick(self.companions(words), self.words, companions)
        return loss + self.settings.text_weight * text


def _near(vectors: Tensor) -> Tensor:
    """`_near(q)·_point(t)` is -½‖q - t‖², which thus becomes a matrix product."""
    return pad(torch.cat([vectors, -vectors.square().sum(1, True) / 2], dim=1), (0, 1), value=1)


def _point(vectors: Tensor) -> Tensor:
    return torch.cat([pad(vectors, (0, 1), value=1), -vectors.square().sum(1, True) / 2], dim=1)
