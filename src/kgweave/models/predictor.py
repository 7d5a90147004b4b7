"""What tasks need of a model, and how a lone embedding provides it."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import torch

from kgweave import team
from kgweave.graph.data import TrainingData
from kgweave.models.embedding import Embedding
from kgweave.models.learning import fitted, refitted, restored
from kgweave.models.settings import Settings
from kgweave.models.sharding import is_shared, ranked_together
from kgweave.scoring.evaluator import rank_triples
from kgweave.scoring.scorer import Scorer
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors


class Predictor(ABC):
    """A model bound to the data that it answers about."""

    Settings: ClassVar[type[Settings]]
    learns_from_valid: ClassVar[bool] = False
    uses_sentences: ClassVar[bool] = False
    most_validated: ClassVar[int] = 10_000  # triples that calibration ranks
    relation_queries: ClassVar[int] = 12_800  # what `evaluate` spends on asking for relations

    def __init__(self, data: TrainingData, settings: Any, device: torch.device) -> None:
        self.data, self.settings, self.device = data, settings, device

    @abstractmethod
    def fit(self, run: Run) -> None: ...

    @abstractmethod
    def fit_from(self, earlier: Self, run: Run) -> None:
        """Go on, briefly, from a model of the same settings whose data this one's extends."""

    def fit_beside(self, sibling: Self, run: Run) -> None:
        """Learn afresh from a part of `sibling`'s triples, borrowing what they did not shape."""
        self.fit(run)

    @abstractmethod
    def score_all(self, queries: np.ndarray) -> np.ndarray:
        """Queries (B, 2) to scores (B, N). Those of known answers need mean nothing."""

    @abstractmethod
    def screen(self, edges: np.ndarray) -> np.ndarray:
        """Edges (n, 3) to rough scores (n,), far cheaper than a row of `score_all` each."""

    def ranks(self, triples: np.ndarray) -> np.ndarray:
        """The evaluator's ranks (2, n) of triples (n, 3)."""
        return rank_triples(self, self.data, triples)

    def relation_evidence(self, pairs: np.ndarray) -> np.ndarray:
        """What to add to each relation's log-odds (n, R) when asked to link pairs (n, 2)."""
        return np.zeros((len(pairs), len(self.data.relations)))

    def for_validation(self) -> Scorer:
        """Scores that owe nothing to the validation answers of the query that they are for."""
        return self

    def ablations(self) -> dict[str, Scorer]:
        """`for_validation` with each source of evidence, by name, made to favour no candidate."""
        return {}

    def vectors(self) -> np.ndarray | None:
        """A vector (N, d) for each entity, if the model has them."""
        return None

    @abstractmethod
    def memory_needed(self) -> int:
        """Roughly, the bytes that `fit` will take."""

    @abstractmethod
    def state(self) -> Tensors: ...

    @abstractmethod
    def restore(self, state: Tensors) -> None: ...


class EmbeddingPredictor(Predictor):
    """One embedding on its own."""

    Embedding: ClassVar[type[Embedding]]
    embedding: Any

    @classmethod
    def of(cls, embedding: type[Any]) -> type[Self]:
        members: dict[str, Any] = {"Embedding": embedding, "Settings": embedding.Settings}
        members["uses_sentences"] = embedding.uses_sentences
        return type(embedding.__name__, (cls,), members | {"__doc__": embedding.__doc__})

    def fit(self, run: Run) -> None:
        self.embedding = fitted(self._built(run), self.data, run, self.device, "Training")

    def fit_from(self, earlier: Self, run: Run) -> None:
        model = self._built(run)
        self.embedding = refitted(
            model, self.data, earlier.embedding, earlier.data, run, self.device
        )

    def score_all(self, queries: np.ndarray) -> np.ndarray:
        return self.embedding.score_all(queries)

    def score_on_device(self, queries: np.ndarray) -> torch.Tensor:
        return self.embedding.score_on_device(queries)

    def ranks(self, triples: np.ndarray) -> np.ndarray:
        if self._is_shared():
            return ranked_together(self.embedding, self.data, triples)
        return super().ranks(triples)

    def screen(self, edges: np.ndarray) -> np.ndarray:
        return self.embedding.score_edges(edges)

    def vectors(self) -> np.ndarray:
        return self.embedding.entity_vectors().cpu().numpy()

    def memory_needed(self) -> int:
        with torch.device("meta"):
            weights = sum(tensor.nbytes for tensor in self._plain().state_dict().values())
        # Beside the weights stand up to two moments, the best weights so far, and a checkpoint.
        exhaustive = self.settings.sampling == "all"
        rivals = len(self.data.entities) if exhaustive else self.settings.negatives
        weights //= team.current().size if self._is_shared() else 1
        return 4 * weights + 24 * min(self.settings.batch, len(self.data.train)) * rivals

    def state(self) -> Tensors:
        return self.embedding.state_dict()

    def restore(self, state: Tensors) -> None:
        self.embedding = restored(self._built(), state, self.device)

    def _built(self, run: Run | None = None) -> Any:
        if run:
            run.seed_torch("start")
        # A shared model gets its weights from the ranks; they may not fit one machine.
        is_watched = run and run.watcher  # as in tuning, which is not shared
        with torch.device("meta") if self._is_shared() and not is_watched else nullcontext():
            return self._attached(self._fresh())

    def _is_shared(self) -> bool:
        return is_shared(self.Embedding) and type(self).fit is EmbeddingPredictor.fit

    def _plain(self) -> Any:
        """The embedding of the triples alone."""
        return self.Embedding(len(self.data.entities), len(self.data.relations), self.settings)

    def _fresh(self) -> Any:
        """The embedding that is kept, which may add to the plain one."""
        return self._plain()

    def _attached(self, model: Any) -> Any:
        """Give an embedding whatever its loss reads beside the batch."""
        return model.attach(self.data)
