"""Evidence from the chains of facts between the two ends."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from numba import prange

from kgweave.graph.directions import directed, directed_count, edges_of
from kgweave.graph.limits import MAX_RELATIONS
from kgweave.kernels.compiled import f32, parallel, serial
from kgweave.kernels.memory import block_rows
from kgweave.paths.rules import Rules, confidence, listed_rules, slot_of
from kgweave.paths.search import BASE, NOBODY, Limits, Paths, find_paths, steps_of
from kgweave.paths.walks import nearness
from kgweave.progress import in_batches
from kgweave.scoring.reasons import Reasons, Route
from kgweave.scoring.scorer import sample_size
from kgweave.training.run import Run
from kgweave.training.workspace import Tensors
from kgweave.weave.sources.base import Named, Shortlister, Source

_TRIPLES_COUNTED = 150_000
_QUERIES_STUDIED = 20_000
_RELATIONS = 400
_RIVALS = 30
_ROUTES = 5
_PAIRS_AT_ONCE = 12_800
_FIRST_TEXT_STEP = directed(MAX_RELATIONS) + 1

# Each feature is log(1 + value / unit).
_BY_GROUP = {"best": 0.02, "any": 0.02, "kinds": 1, "flow": 1e-4}
_OVERALL = {"best": 0.02, "second": 0.02, "any": 0.02, "flow": 1e-4, "support": 1, "doubted": 1}
_FEATURES = {
    f"{steps}-step {kind} {what}": unit
    for kind in ("facts", "text")
    for steps in (1, 2, 3)
    for what, unit in _BY_GROUP.items()
} | _OVERALL
_UNITS = np.array(list(_FEATURES.values()), f32)


class PathEvidence(Source):
    """A sequence's confidence is hits / (hits + misses + 5). Hits are training edges that it
    joins with the edge itself hidden; misses are likely wrong answers that it joins.
    """

    name = "paths"
    usual_weights: Mapping[str, float] = {"nearness": 0.2, "best": 1.0}
    rules: Rules

    def propose(self, queries: np.ndarray) -> Named:
        out = np.empty((len(queries), len(self.data.entities)), f32)
        nearness(self.material.graph, queries[:, 0].copy(), self.settings.direct_paths, out)
        return {"nearness": out}

    def study(self, run: Run, shortlister: Shortlister, earlier: Self | None) -> None:
        # Each relation has rules of its own, so many relations need larger samples.
        size = self.settings.scale * float(np.clip(len(self.data.relations) / _RELATIONS, 1, 3))
        triples = run.rng("counted").permutation(self.data.train)[: int(size * _TRIPLES_COUNTED)]
        edges = run.rng("studied").permutation(edges_of(triples))

        def hits(count: int) -> tuple[np.ndarray, np.ndarray]:
            found = []
            for rows in in_batches("Finding rules", count, _PAIRS_AT_ONCE):
                paths = self.find(edges[rows, :2], edges[rows, 2:], edges[rows, 2])
                found.append(listed_rules(paths)[0])
            return np.unique(np.concatenate(found), return_counts=True)

        def misses(count: int) -> Rules:
            table = Rules.of(rules, np.stack([counts, np.zeros_like(counts)], axis=1))
            # Fewer edges are studied than counted, so each miss stands for several.
            sizes = (np.bincount(edges[:n, 1], minlength=kinds) for n in (counted, count))
            weights = next(sizes) / np.maximum(next(sizes), 1)
            for rows in in_batches("Testing rules", count, block_rows(len(self.data.entities))):
                queries = edges[rows, :2].copy()
                rivals = shortlister(queries, _RIVALS)
                rivals = np.where(self.data.graph.holds(queries, rivals), queries[:, :1], rivals)
                missed, owners = listed_rules(self.find(queries, rivals, edges[rows, 2]))
                table.add_misses(missed, weights[queries[owners, 1]])
            return table

        kinds = directed_count(len(self.data.relations))
        counted = run.afford("counted", len(edges), 2000, hits, 0.3)
        rules, counts = hits(counted)
        most = sample_size(int(size * _QUERIES_STUDIED), self.data) // (2 if earlier else 1)
        wanted = min(counted, most)
        self.rules = misses(run.afford("studied", wanted, 300, misses))

    def find(
        self, queries: np.ndarray, candidates: np.ndarray, hidden: np.ndarray | None = None
    ) -> Paths:
        limits = Limits(steps=self.settings.steps)
        return find_paths(self.material.graph, queries, candidates, limits, hidden)

    def describe(self, queries: np.ndarray, candidates: np.ndarray) -> Named:
        out = np.zeros((*candidates.shape, len(_FEATURES)), f32)
        step = max(1, _PAIRS_AT_ONCE // candidates.shape[1])
        for start in range(0, len(queries), step):
            rows = slice(start, start + step)
            paths = self.find(queries[rows], candidates[rows])
            _summarise(paths, self.rules, self.settings.direct_paths, out[rows])
        features = dict(zip(_FEATURES, np.moveaxis(out, 2, 0), strict=True))
        for name in ("best", "any", "flow"):
            features[f"{name} gap"] = features[name] - features[name].max(1, keepdims=True)
        return features

    def add_reasons(self, query: np.ndarray, answers: np.ndarray, reasons: list[Reasons]) -> None:
        paths = self.find(query[None], answers[None])
        for j, found in enumerate(reasons):
            rules = paths.rules[0, j, : paths.found[0, j]]
            hits, misses = self.rules.counts_of(rules).T
            trust = confidence.py_func(hits, misses)
            if not self.settings.direct_paths:
                trust[(rules % BASE**2 == 0) & (rules // BASE**2 % BASE < _FIRST_TEXT_STEP)] = 0
            order = np.argsort(-trust, kind="stable")[: np.count_nonzero(trust)]
            # Of the chains through the same entities, the best says it all.
            through = paths.via[0, j, order].view(np.int64)[:, 0]
            for at in order[np.sort(np.unique(through, return_index=True)[1])[:_ROUTES]]:
                stops = [query[0], *(e for e in paths.via[0, j, at] if e != NOBODY), answers[j]]
                edges = np.stack([stops[:-1], steps_of(int(rules[at])), stops[1:]], axis=1)
                found.routes.append(Route(edges, float(trust[at]), int(hits[at])))

    def state(self) -> Tensors:
        rules, counts = self.rules.listed()
        return {"rules": torch.from_numpy(rules), "counts": torch.from_numpy(counts)}

    def restore(self, state: Tensors) -> None:
        self.rules = Rules.of(state["rules"].numpy(), state["counts"].numpy())


@parallel
def _summarise(paths: Paths, rules: Rules, direct: bool, out: np.ndarray) -> None:
    for i in prange(len(out)):
        for j in range(out.shape[1]):
            found = paths.found[i, j]
            if found:
                _summarise_pair(
                    paths.rules[i, j, :found], paths.flows[i, j], rules, direct, out[i, j]
                )


@serial
def _summarise_pair(
    found: np.ndarray, flows: np.ndarray, rules: Rules, direct: bool, out: np.ndarray
) -> None:
    """Fill `out` in the order of _FEATURES."""
    best = second = either = flow = support = doubted = f32(0)
    for at in range(len(found)):
        one, two, three = found[at] // BASE**2 % BASE, found[at] // BASE % BASE, found[at] % BASE
        group = (two > 0) + (three > 0) + 3 * (max(one, two, three) >= _FIRST_TEXT_STEP)
        if group == 0 and not direct:
            continue
        slot = slot_of(rules.keys, found[at])
        trust = confidence(rules.counts[slot, 0], rules.counts[slot, 1])
        gain = trust / (f32(1) - f32(0.5) * trust)  # near -log(1 - trust), and bounded
        out[4 * group] = max(out[4 * group], trust)
        out[4 * group + 1] += gain
        out[4 * group + 2] += 1
        out[4 * group + 3] += trust * flows[at]
        if trust > best:
            support = rules.counts[slot, 0]
        best, second = max(best, trust), max(second, min(best, trust))
        either, flow = either + gain, flow + trust * flows[at]
        doubted += trust == 0
    rest = len(out) - 6
    out[rest], out[rest + 1], out[rest + 2] = best, second, either
    out[rest + 3], out[rest + 4], out[rest + 5] = flow, support, doubted
    for at in range(len(out)):
        if out[at]:
            out[at] = np.log(f32(1) + out[at] / _UNITS[at])
