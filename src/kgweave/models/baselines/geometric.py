"""Models in which a relation moves the head towards the tail; its inverse undoes the move."""

import math

import torch
from torch import Tensor, nn

from kgweave.graph.directions import is_backwards, undirected
from kgweave.kernels.comparisons import Comparison
from kgweave.kernels.rowwise import complex_product
from kgweave.models.embedding import Embedding, VectorModel
from kgweave.models.settings import ComplexDim, EmbeddingSettings
from kgweave.training.table import Ids, Table

# Hard negatives, of which none is a known fact.
_Settings = EmbeddingSettings.with_defaults(
    epochs=20,
    batch=512,
    rate=0.04,
    loss="adversarial",
    margin=4.0,
    sharpness=3.0,
    negatives=128,
    skew=0.0,
    filtered=True,
)
_MODULUS_WEIGHT = 3.5  # what λ₁ starts at
_WEIGHT_PACE = 0.02  # at the vectors' pace, λ₂ dies out before the phases have learned anything


def signed(table: nn.Module, relations: Tensor) -> Tensor:
    """Each directed relation's vector (B, d), negated for an inverse."""
    return table(undirected(relations)) * (1.0 - 2.0 * is_backwards(relations))[:, None]


# The recipe of the models that add paths or contexts to TransE.
WITH_CONTEXT = _Settings.with_defaults(
    epochs=15,
    batch=1024,
    optimiser="adam",
    rate=0.001,
    margin=7.0,
    sharpness=2.0,
    sampling="per-triple",
    negatives=32,
    weighting="rarity",
    patience=0,
)


def reach(settings: EmbeddingSettings) -> float:
    """The size of a coordinate that puts a random triple near the margin."""
    return (abs(settings.margin) + 2) / settings.dim


class TransE(VectorModel):
    """-‖h + r - t‖₁ (Bordes et al. 2013)."""

    Settings = _Settings
    comparison = Comparison.L1

    def build(self, entities: int, relations: int) -> None:
        self.entities = Table(entities, self.settings.dim)
        self.relations = Table(relations, self.settings.dim)

    def initialise(self) -> None:
        self.entities.weight.uniform_(-reach(self.settings), reach(self.settings))
        self.relations.weight.uniform_(-reach(self.settings), reach(self.settings))

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        return self.entities(anchors) + signed(self.relations, relations)


class RotatESettings(_Settings):  # type: ignore[valid-type,misc]
    dim: ComplexDim = 256


class RotatE(TransE):
    """-Σ |h·exp(iθ) - t| over complex coordinates (Sun et al. 2019)."""

    Settings = RotatESettings
    comparison = Comparison.MODULUS

    def build(self, entities: int, relations: int) -> None:
        self.entities = Table(entities, self.settings.dim)
        self.relations = Table(relations, self.settings.dim // 2)

    def query(self, anchors: Tensor, relations: Tensor) -> Tensor:
        kinds, rows = relations.unique(return_inverse=True)
        # Phases are stored on the entities' scale, so that one learning rate suits both.
        phases = signed(self.relations, kinds) * (math.pi / reach(self.settings))
        turns = _on_circle(phases).index_select(0, rows)
        return complex_product(self.entities(anchors), turns)


class HAKE(Embedding):
    """-λ₁‖h_m·(|r_m| + b) - t_m·(1 - b)‖₂ - λ₂‖sin((h_p + r_p - t_p)/2)‖₁ (Zhang et al. 2020)."""

    Settings = RotatESettings

    def build(self, entities: int, relations: int) -> None:
        self.entities = Table(entities, self.settings.dim)  # moduli, then phases
        self.relations = Table(relations, 3 * self.settings.dim // 2)  # r_m, b and r_p
        self.weights = nn.Parameter(torch.zeros(2))
        self.reach = 2 * reach(self.settings)

    def initialise(self) -> None:
        self.entities.weight.uniform_(-self.reach, self.reach)
        moduli, biases, phases = self.relations.weight.chunk(3, dim=1)
        moduli[:], biases[:] = 1, 0
        phases.uniform_(-self.reach, self.reach)

    def scores(self, queries: Tensor, *candidates: Ids) -> list[Tensor]:
        anchors, relations = queries.T.contiguous()
        kinds, which = relations.unique(return_inverse=True)
        turned = is_backwards(kinds)[:, None]
        moduli, biases, turns = self.relations(undirected(kinds)).chunk(3, dim=1)
        biases = biases.clamp(max=1).maximum(-moduli.abs())
        of_head, of_tail = moduli.abs() + biases, 1 - biases
        sides = of_tail.where(turned, of_head), of_head.where(turned, of_tail)
        own, other, turn = (p.index_select(0, which) for p in (*sides, turns * (1 - 2 * turned)))
        lengths, phases = self.entities(anchors).chunk(2, dim=1)
        # ‖q - s·t‖² is a dot product with (t, t²), and |sin((a - b)/2)| is |exp(ia) - exp(ib)|/2.
        scaled = lengths * own
        expanded = torch.cat([-2 * scaled * other, other.square()], dim=1)
        offset, turned_phases = scaled.square().sum(1, keepdim=True), self._circle(phases + turn)
        modulus_weight, phase_weight = (_WEIGHT_PACE * self.weights).exp()

        def score(ids: Ids) -> Tensor:
            squares = self.compared(Comparison.DOT, expanded, self._powers, ids) + offset
            chords = self.compared(Comparison.MODULUS, turned_phases, self._circles, ids)
            radial = squares.clamp(min=1e-6).sqrt() * (_MODULUS_WEIGHT * modulus_weight)
            return chords * (phase_weight * self.reach / 2) - radial

        return [score(ids) for ids in candidates]

    def _powers(self, entities: Ids) -> Tensor:
        lengths = self.entities(entities).chunk(2, dim=1)[0]
        return torch.cat([lengths, lengths.square()], dim=1)

    def _circles(self, entities: Ids) -> Tensor:
        return self._circle(self.entities(entities).chunk(2, dim=1)[1])

    def _circle(self, phases: Tensor) -> Tensor:
        return _on_circle(phases * (math.pi / self.reach))


def _on_circle(angles: Tensor) -> Tensor:
    """(B, k) to exp(i·angles) (B, 2k), as pairs."""
    return torch.stack([angles.cos(), angles.sin()], dim=2).flatten(1)
