"""Zhang & Shi (2021): TCE and a sentence model, trained together through the entities' vectors."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from kgweave.errors import warn
from kgweave.graph.data import TrainingData
from kgweave.graph.directions import edges_of
from kgweave.models.zhang.sentence_cnn import Bags, SentenceCNN
from kgweave.models.zhang.tce import TCE, TCEPredictor, TCESettings
from kgweave.progress import say
from kgweave.text.word_vectors import word_vectors
from kgweave.text.wording import words
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors, packed, unpacked

_MOST_SENTENCES_READ = 300_000  # by word2vec
_BAGS_AT_ONCE = 64


class TCETextSettings(TCESettings):
    word_vectors: str | None = Field(
        default=None, description="a word2vec file; else they are trained on the sentences"
    )
    text_weight: float = Field(default=0.03, ge=0, description="weight of the sentences' loss")
    bags: int = Field(default=8, ge=1, le=1024, description="bags of sentences in a step")
    bag_size: int = Field(default=4, ge=1, le=256, description="sentences taken from a bag")
    tokens: int = Field(default=60, ge=4, le=512, description="words taken from a sentence")
    filters: int = Field(default=230, ge=1, le=4096, description="of the convolution")
    position_dim: int = Field(default=5, ge=1, le=256, description="of each position embedding")
    dropout: float = Field(default=0.5, ge=0, lt=1, description="on a bag's vector")

    paper: ClassVar[dict[str, Any]] = TCESettings.paper | {
        "text_weight": 1.0,
        "bags": 160,
        "bag_size": 32,
        "tokens": 120,
    }


class TCEText(TCE):
    """TCE, whose loss also has -ln P(r | h, t, sentences) for training triples with a bag."""

    first_vectors: Tensor

    def __init__(self, data: TrainingData, vocabulary: list[str], settings: Any) -> None:
        super().__init__(len(data.entities), len(data.relations), settings)
        self.reader = SentenceCNN(len(vocabulary), len(data.relations), settings)
        self.bags = Bags(data.sentences, vocabulary, settings.tokens)

    def initialise(self) -> None:
        super().initialise()
        self.reader.initialise(self.first_vectors)

    @cached_property
    def labelled(self) -> np.ndarray:
        """A pair with several relations is an example of each."""
        return self.data.train[self.data.sentences.cover(self.data.train)]

    def relation_logits(self, pairs: np.ndarray, seed: int = 0) -> Tensor:
        """(n, R) for pairs (n, 2) that have a bag."""
        ends = self.entities(self.tensor(pairs.ravel())).unflatten(0, pairs.shape)
        return self.reader(
            ends, *map(self.tensor, self.bags.of(pairs, self.settings.bag_size, seed))
        )

    def text_loss(self) -> Tensor:
        triples = self.labelled[torch.randint(len(self.labelled), (self.settings.bags,)).numpy()]
        logits = self.relation_logits(triples[:, ::2], int(torch.randint(2**20, ())))
        return cross_entropy(logits, self.tensor(triples[:, 1].copy()))

    def extra_loss(self, edges: Tensor, scores: Tensor) -> Tensor | float:
        weight = self.settings.text_weight * bool(len(self.labelled))
        return super().extra_loss(edges, scores) + (weight * self.text_loss() if weight else 0.0)


class TCETextPredictor(TCEPredictor):
    """TCE trained jointly with a CNN over sentences, weighed by t - h (Zhang & Shi 2021)."""

    Settings = TCETextSettings
    uses_sentences = True
    vocabulary: list[str]

    def fit(self, run: Run) -> None:
        if not self.data.sentences.cover(self.data.train).any():
            warn(
                "No sentence mentions both ends of a training triple, so tce-text learns as tce "
                "does. Give --corpus FILE, and check it with `kgweave inspect`."
            )
        super().fit(run)
        self.choice = self.choice | {"sentences": self._best_text_weight()}

    def study(self, run: Run) -> None:
        def compute() -> Tensors:
            say("Learning the words' vectors")
            texts, own = self.data.sentences.texts, self.settings
            sample = texts.take(run.rng("read").permutation(len(texts))[:_MOST_SENTENCES_READ])
            sentences = [words(text) for text in sample.to_pylist()]
            seed = int(run.rng("word2vec").integers(2**31))
            vocabulary, vectors = word_vectors(sentences, own.dim, own.word_vectors, seed)
            return {"words": packed(vocabulary), "vectors": torch.from_numpy(vectors)}

        if not hasattr(self, "vocabulary"):
            found = run.once("words", compute)
            self.vocabulary, self._first_vectors = unpacked(found["words"]), found["vectors"]

    def fit_from(self, earlier: Self, run: Run) -> None:
        self._take_vocabulary(earlier.vocabulary)
        super().fit_from(earlier, run)

    def relation_evidence(self, pairs: np.ndarray) -> np.ndarray:
        return self.choice["sentences"] * self._log_chances(pairs)

    def state(self) -> Tensors:
        return super().state() | {"words": packed(self.vocabulary)}

    def restore(self, state: Tensors) -> None:
        self._take_vocabulary(unpacked(state["words"]))
        super().restore(state)

    @torch.no_grad()
    def _log_chances(self, pairs: np.ndarray) -> np.ndarray:
        """ln P(r | h, t, sentences) (n, R), less its highest; 0 for a pair with no sentence."""
        out = np.zeros((len(pairs), len(self.data.relations)))
        rows = np.flatnonzero(self.data.sentences.cover(pairs))
        for start in range(0, len(rows), _BAGS_AT_ONCE):
            part = rows[start : start + _BAGS_AT_ONCE]
            out[part] = self.embedding.relation_logits(pairs[part]).cpu().numpy()
        return out - out.max(1, keepdims=True)

    def _best_text_weight(self) -> float:
        """That under which validation triples' relations are likeliest, given their pairs."""
        valid = self.data.valid
        triples = valid[self.data.sentences.cover(valid)][: self.tried_triples // 4]
        if not len(self.embedding.labelled):
            return 0.0
        if self.settings.recipe == "paper" or not len(triples):
            return 1.0
        count, weights = len(self.data.relations), torch.tensor([0, 0.1, 0.25, 0.5, 1, 2])
        every = triples.repeat(count, 0)
        every[:, 1] = np.tile(np.arange(count), len(triples))
        edges = edges_of(every)[: len(every)]
        is_known = self.data.graph.holds(edges[:, :2], edges[:, 2:])[:, 0]
        own = torch.from_numpy(np.where(is_known, -np.inf, self.screen(edges))).view(-1, count)
        read, wanted = (
            torch.from_numpy(self._log_chances(triples[:, ::2])),
            torch.tensor(triples[:, 1]),
        )
        return float(min(weights, key=lambda w: float(cross_entropy(own + w * read, wanted))))

    def _take_vocabulary(self, vocabulary: list[str]) -> None:
        self.vocabulary, self._first_vectors = vocabulary, torch.zeros(())

    def _fresh(self) -> Any:
        model = TCEText(self.data, self.vocabulary, self.settings)
        model.first_vectors = self._first_vectors
        return model
