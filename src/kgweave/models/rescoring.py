"""Models that score an embedding's best candidates again, with evidence that costs more."""

from collections.abc import Callable
from copy import copy
from itertools import product
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from kgweave.models.baselines.geometric import TransE
from kgweave.models.learning import fitted
from kgweave.models.predictor import EmbeddingPredictor
from kgweave.scoring.evaluator import rank_triples
from kgweave.scoring.reranking import rerank, shortlist
from kgweave.scoring.scorer import Scorer, Scoring
from kgweave.training.loop import flattened, part_of
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors, packed, unpacked

Choice = dict[str, float]
Shortlist = Annotated[int, Field(ge=1, le=5000, description="candidates that are scored again")]
WarmEpochs = Annotated[float, Field(ge=0, description="passes of TransE that give the start")]

_MOST_SCORES_HELD = 60_000_000


def grid(**options: Any) -> list[Choice]:
    """Every way to take one value for each name."""
    return [dict(zip(options, values, strict=True)) for values in product(*options.values())]


class Rescoring(EmbeddingPredictor):
    """Validation decides among the `choices` of how the evidence is weighed."""

    learns_from_valid = True
    evidence: ClassVar[str]  # what to call it
    tried_triples: ClassVar[int] = 2000
    choice: Choice
    score_on_device = None  # type: ignore[assignment]  # the evidence is gathered on the CPU
    _blind = False

    def study(self, run: Run) -> None:
        """Gather from the training triples whatever the embedding's loss needs."""

    def choices(self) -> list[Choice]:
        """The first is taken where there are no validation triples, and wins ties."""
        raise NotImplementedError

    def second(
        self, queries: np.ndarray, candidates: np.ndarray, first: np.ndarray, choices: list[Choice]
    ) -> list[np.ndarray]:
        """For each choice, new scores (B, K) of the candidates (B, K) that scored `first`."""
        raise NotImplementedError

    def learn(self, run: Run) -> None:
        self.embedding = self._trained(self._built(run), run)

    def _trained(self, model: Any, run: Run) -> Any:
        warm = None
        if epochs := getattr(self.settings, "warm_epochs", 0):
            own = TransE.Settings(dim=self.settings.dim, epochs=epochs, margin=6, patience=0)
            warm = TransE(len(self.data.entities), len(self.data.relations), own)
            fitted(warm, self.data, run.part("warm", 0.2), self.device, "Warming up")
        return fitted(model, self.data, run.part("embedding"), self.device, "Training", warm)

    def fit(self, run: Run) -> None:
        self.study(run.part("study", 0.15))
        self.learn(run.part("learn", 0.9))
        self.choice = self.best_choice(run.part("choice"))

    def fit_from(self, earlier: Self, run: Run) -> None:
        self.study(run.part("study", 0.3))
        super().fit_from(earlier, run)
        self.choice = earlier.choice

    def score_all(self, queries: np.ndarray) -> np.ndarray:
        scores = self.embedding.score_all(queries)

        def second(candidates: np.ndarray) -> np.ndarray:
            return self.second(queries, candidates, _first(scores, candidates), [self.choice])[0]

        known = self.data.graph if self._blind else self.data.known
        return rerank(scores, queries, known, self.shortlist_size, second)

    @property
    def shortlist_size(self) -> int:
        return self.settings.shortlist

    def for_validation(self) -> Scorer:
        blind = copy(self)
        blind._blind = True
        return blind

    def ablations(self) -> dict[str, Scorer]:
        return {self.evidence: self.embedding}

    def state(self) -> Tensors:
        return flattened({"embedding": super().state(), "choice": {"": packed(self.choice)}})

    def restore(self, state: Tensors) -> None:
        self.choice = unpacked(state["choice/"])
        super().restore(part_of(state, "embedding"))

    def best_choice(self, run: Run) -> Choice:
        choices, data = self.choices(), self.data
        most = min(self.tried_triples, _MOST_SCORES_HELD // (2 * len(data.entities)) + 20)
        triples = run.rng("tried").permutation(data.valid)[:most]
        if len(choices) == 1 or not len(triples):
            return choices[0]

        def figures(count: int) -> list[float]:
            held: dict[bytes, tuple[np.ndarray, list[np.ndarray]]] = {}

            def scores_by(number: int) -> Callable[[np.ndarray], np.ndarray]:
                def score_all(queries: np.ndarray) -> np.ndarray:
                    if (key := queries.tobytes()) not in held:
                        held[key] = self._under_each(queries, choices)
                    scores, seconds = held[key]
                    size = self.shortlist_size
                    return rerank(
                        scores.copy(), queries, data.graph, size, lambda _: seconds[number]
                    )

                return score_all

            scorers = (Scoring(scores_by(number)) for number in range(len(choices)))
            return [(1 / rank_triples(one, data, triples[:count])).mean() for one in scorers]

        count = run.afford("tried", len(triples), 20, figures)
        return choices[int(np.argmax(figures(count)))]

    def _under_each(
        self, queries: np.ndarray, choices: list[Choice]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        scores = self.embedding.score_all(queries)
        candidates = shortlist(scores, queries, self.data.graph, self.shortlist_size)
        return scores, self.second(queries, candidates, _first(scores, candidates), choices)


def _first(scores: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Known answers, which fill a list that is short of others, get a finite score."""
    return np.maximum(np.take_along_axis(scores, candidates, axis=1), -1e4)
