"""Everything that a trained model consists of."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from kgweave.errors import InputError
from kgweave.graph.data import NO_TRIPLES, TrainingData
from kgweave.graph.triples import Triples
from kgweave.models.predictor import Predictor
from kgweave.scoring import demand, plausibility
from kgweave.scoring.calibration import AnswerCalibration


@dataclass
class Calibration:
    answers: AnswerCalibration = field(default_factory=AnswerCalibration)
    demand: list[list[float]] = field(default_factory=demand.USUAL.tolist)
    triples: list[float] = field(default_factory=plausibility.USUAL.tolist)


@dataclass(repr=False)
class Fitted:
    """`report` holds what training measured. `test` is the user's test split, for `evaluate`."""

    name: str
    predictor: Predictor
    calibration: Calibration
    seed: int
    plan: dict[str, int]
    report: dict[str, Any]
    test: Triples | None

    @property
    def data(self) -> TrainingData:
        return self.predictor.data

    @cached_property
    def plausibility(self) -> plausibility.Plausibility:
        # A question that a validation fact answers no longer lacks that answer.
        data = self.data
        settled = replace(data, train=data.facts, valid=NO_TRIPLES) if len(data.valid) else data
        return plausibility.Plausibility(
            self.predictor,
            self.data.known,
            self.calibration.answers,
            demand.Demand(settled, np.array(self.calibration.demand)),
            np.array(self.calibration.triples),
        )

    @cached_property
    def table(self) -> np.ndarray:
        """A vector (N, d) for each entity; it may be the model's own weights."""
        if (found := self.predictor.vectors()) is None:
            raise InputError(
                "This model has no vectors: it was trained without structure and text."
            )
        return found

    @cached_property
    def lengths(self) -> np.ndarray:
        """Of those vectors (N,), and never 0."""
        return np.sqrt(np.einsum("nd,nd->n", self.table, self.table)).clip(1e-12)

    def __repr__(self) -> str:
        data = self.data
        return (
            f"<kgweave {self.name}: {len(data.entities):,} entities, "
            f"{len(data.relations):,} relations, {len(data.facts):,} facts>"
        )
