"""How the sources, the shortlist and the ranker work together."""

import time
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import torch

from kgweave.errors import InputError
from kgweave.graph.directions import directed_count, undirected
from kgweave.kernels.memory import on_huge_pages
from kgweave.kernels.softmax import log_partition
from kgweave.models.embedding import grown
from kgweave.models.predictor import Predictor
from kgweave.scoring.reranking import rerank, shortlist
from kgweave.scoring.scorer import Scorer
from kgweave.training.loop import flattened, part_of
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors, packed, unpacked
from kgweave.weave import explaining
from kgweave.weave.fitting import fitted_ranker, fitted_weights
from kgweave.weave.material import Material, Text, read_text
from kgweave.weave.ranker import Ranker, stacked
from kgweave.weave.settings import WeaveSettings
from kgweave.weave.sources import SOURCES
from kgweave.weave.sources.base import Named, Source
from kgweave.weave.sources.embedded import Embedded
from kgweave.weave.sources.rates import Rates
from kgweave.weave.sources.regression import bytes_needed
from kgweave.weave.sources.structure import embedding_width

_SELF_PENALTY = 20.0


class Weave(Predictor):
    """Structure, text, paths and neighbours, weighed by a ranker."""

    Settings = WeaveSettings
    learns_from_valid = True
    uses_sentences = True

    material: Material
    sources: list[Source]
    # Proposals and features are kept by name, so a saved model is unmoved by later additions.
    weights: dict[str, float]
    inputs: list[str]
    ranker: Ranker | None = None
    thoroughness = 1.0
    _blind = False
    _silenced = ""

    def fit(self, run: Run) -> None:
        text = read_text(self.data, self.settings, self.device, run.part("reading", 0.45))
        self._gather(text)
        started = time.monotonic()
        self._learn(run.part("sources", 0.6))
        self.weights = fitted_weights(self, run.part("blend", 0.05))
        self._study(run.part("study", 0.25))
        self.inputs, seconds = [], time.monotonic() - started
        if self.settings.ranker:
            self.inputs, self.ranker = fitted_ranker(self, run.part("ranker"), seconds)

    def fit_from(self, earlier: Self, run: Run) -> None:
        reading = run.part("reading", 0.4)
        text = read_text(self.data, self.settings, self.device, reading, earlier.material)
        self._borrow(earlier, text, run, earlier.sources)

    def fit_beside(self, sibling: Self, run: Run) -> None:
        self._borrow(sibling, sibling.material.text, run, None)

    def score_all(self, queries: np.ndarray) -> np.ndarray:
        proposals = self.propose(queries)
        scores = self.blend(queries, proposals)

        def second(candidates: np.ndarray) -> np.ndarray:
            features = self.features(queries, candidates, scores, proposals)
            for name in filter(self._is_silenced, features):
                features[name] = features[name].mean(1, keepdims=True)
            return self.weigh(queries, features)

        known = self.data.graph if self._blind else self.data.known
        return rerank(scores, queries, known, self.settings.shortlist, second)

    def propose(self, queries: np.ndarray) -> Named:
        """Every source's scores (B, N) of all entities."""
        queries = np.ascontiguousarray(queries)
        return {f"{s.name}: {n}": v for s in self.sources for n, v in s.propose(queries).items()}

    def blend(self, queries: np.ndarray, proposals: Named) -> np.ndarray:
        """The first scores (B, N), which choose the shortlist."""
        total = on_huge_pages(torch.empty(len(queries), len(self.data.entities))).zero_()
        for name, weight in self.weights.items():
            if not self._is_silenced(name):
                total.add_(torch.from_numpy(proposals[name]), alpha=weight)
        scores = total.numpy()
        rows = np.flatnonzero(~self._has_loops[undirected(queries[:, 1])])
        scores[rows, queries[rows, 0]] -= _SELF_PENALTY
        return scores

    def features(
        self, queries: np.ndarray, candidates: np.ndarray, scores: np.ndarray, proposals: Named
    ) -> Named:
        """What the ranker knows of each candidate (B, K), by "source: name"."""
        first = np.take_along_axis(scores, candidates, axis=1)
        first = np.maximum(first - log_partition(scores, 1.0)[:, None], -30)
        features = {"shortlist: score": first, "shortlist: gap": first - first[:, :1]}
        features["shortlist: place"] = np.log1p(np.arange(candidates.shape[1]))[None]
        for name, plane in proposals.items():
            features[name] = own = np.take_along_axis(plane, candidates, axis=1)
            features[f"{name} gap"] = own - own.max(1, keepdims=True)
            features[f"{name} share"] = own - log_partition(plane, 1.0)[:, None]
        for source in self.sources:
            described = source.describe(np.ascontiguousarray(queries), candidates)
            features |= {f"{source.name}: {name}": value for name, value in described.items()}
        return features

    def weigh(self, queries: np.ndarray, features: Named) -> np.ndarray:
        """The shortlist's final logits (B, K)."""
        first = features["shortlist: score"]
        if self.ranker is None:
            usual = self.usual_weights()
            described = [name for name in usual if f"{name} share" not in features]
            return first + sum(usual[name] * features[name] for name in described)
        inputs = stacked([features[name] for name in self.inputs])
        return first + self.ranker.adjustments(inputs, queries, self._blind)

    reasons = explaining.reasons

    def screen(self, edges: np.ndarray) -> np.ndarray:
        embedded = [source for source in self.sources if isinstance(source, Embedded)]
        popularity = np.log1p(self.data.profiles.edges[edges[:, 1]])
        return sum(source.model.score_edges(edges) for source in embedded) + popularity

    def for_validation(self, silenced: str = "") -> Scorer:
        blind = copy(self)
        blind._blind, blind._silenced = True, silenced
        return blind

    def ablations(self) -> dict[str, Scorer]:
        return {source.name: self.for_validation(source.name) for source in self.sources}

    def vectors(self) -> np.ndarray | None:
        spaces = [source.unit_vectors() for source in self.sources if isinstance(source, Embedded)]
        if len(spaces) < 2:
            return next(iter(spaces), None)
        return np.hstack(spaces) / np.float32(len(spaces) ** 0.5)

    def memory_needed(self) -> int:
        entities, triples = len(self.data.entities), len(self.data.train)
        each = (5000 + 7000 * self.settings.context) * self.settings.scale
        text = each * entities * any(self.data.entities.descriptions)
        structure = 12 * entities * embedding_width(self.data, self.settings)
        inverse = bytes_needed(self.data) * self.settings.regression
        return structure + 200 * triples + text + inverse

    def state(self) -> Tensors:
        parts = {source.name: source.state() for source in self.sources}
        names = {"sources": list(parts), "weights": self.weights, "inputs": self.inputs}
        parts["weave"] = {"names": packed(names)}
        parts["material"] = self.material.text.state() if self.material.text else {}
        parts["ranker"] = self.ranker.state_dict() if self.ranker else {}
        return flattened(parts)

    def restore(self, state: Tensors) -> None:
        text, names = part_of(state, "material"), unpacked(state["weave/names"])
        self._gather(Text.restored(text) if text else None, names["sources"])
        for source in self.sources:
            source.restore(part_of(state, source.name))
        self.weights, self.inputs = names["weights"], names["inputs"]
        self._take_ranker(part_of(state, "ranker"))

    def _gather(self, text: Text | None, names: list[str] | None = None) -> None:
        self.material = Material(self.data, self.settings, self.device, text, self.thoroughness)
        names = names or [kind.name for kind in SOURCES if kind.applies(self.material)]
        self.sources = [kind(self.material) for kind in SOURCES if kind.name in names]
        blind_to_anchor = Source.propose, Rates.propose
        if all(type(source).propose in blind_to_anchor for source in self.sources):
            raise InputError("weave needs one of structure, text, neighbours and paths to be on.")

    def _learn(self, run: Run, earlier: list[Source] | None = None) -> None:
        for place, source in enumerate(self.sources):
            left = sum(later.time_share for later in self.sources[place:])
            part = run.part(source.name, source.time_share / (left or 1))
            source.learn(part, earlier[place] if earlier else None)

    def _study(self, run: Run, earlier: list[Source] | None = None) -> None:
        def shortlister(queries: np.ndarray, size: int) -> np.ndarray:
            scores = self.blend(queries, self.propose(queries))
            return shortlist(scores, queries, self.data.graph, size)

        for place, source in enumerate(self.sources):
            source.study(run.part(source.name), shortlister, earlier[place] if earlier else None)

    def _borrow(self, other: Self, text: Text | None, run: Run, start: list[Source] | None) -> None:
        """Learn the sources anew or from `start`, and weigh them as `other` does."""
        self._gather(text, [source.name for source in other.sources])
        self._learn(run.part("sources", 0.7), start)
        self.weights, self.inputs = other.weights, other.inputs
        self._study(run.part("study"), start)
        self._take_ranker(other.ranker.state_dict() if other.ranker else {})

    def _take_ranker(self, state: Tensors) -> None:
        if state:
            ranker = Ranker(len(state["mean"]), directed_count(len(self.data.relations)))
            self.ranker = grown(ranker, state).to(self.device).eval()

    def _is_silenced(self, feature: str) -> bool:
        return feature.startswith(f"{self._silenced}:")

    def usual_weights(self) -> dict[str, float]:
        return {f"{s.name}: {n}": w for s in self.sources for n, w in s.usual_weights.items()}

    @cached_property
    def _has_loops(self) -> np.ndarray:
        heads, relations, tails = self.data.train.T
        return np.bincount(relations[heads == tails], minlength=len(self.data.relations)) > 0
