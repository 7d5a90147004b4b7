"""Training an embedding: its batches and its loss, as a stage of the loop."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from kgweave.graph.data import TrainingData
from kgweave.graph.directions import edges_of, queries_of
from kgweave.models.contrast import Contrast
from kgweave.models.embedding import Embedding
from kgweave.scoring.evaluator import rank_triples
from kgweave.training.loop import Stage
from kgweave.training.optimiser import Optimiser
from kgweave.training.run import Run
from kgweave.training.shards import ShardedOptimiser

_FEWEST_BATCHES = 16
_ANSWERS_TOGETHER = 16


def embedding_stage(
    label: str,
    model: Embedding,
    data: TrainingData,
    run: Run,
    triples_of_epoch: Callable[[int], np.ndarray],
    epochs: float,
) -> Stage:
    """A stage that trains on triples (n, 3) of `data`; each epoch has as many."""
    settings, contrast = model.settings, Contrast(model, data)
    count = len(triples_of_epoch(0))
    # A small graph gets small batches, or an epoch would be too few steps to learn in.
    batch = min(settings.batch, max(32, count // _FEWEST_BATCHES), count)
    team = run.team
    batch = max(batch, team.size)
    per_epoch, length = math.ceil(count / batch), max(1, batch // model.relations_per_batch)

    @lru_cache(maxsize=1)
    def shuffled(epoch: int) -> np.ndarray:
        rng, triples = run.rng("order", epoch), triples_of_epoch(epoch)
        if model.shares_queries:
            return _by_query(edges_of(triples), rng).reshape(count, 2, 3)
        order = rng.permutation(count)
        return triples[_in_runs(order, triples[:, 1], length, rng) if model.in_runs else order]

    def edges(step: int) -> np.ndarray:
        epoch, number = divmod(step, per_epoch)
        rows = shuffled(epoch)[np.arange(number * batch, (number + 1) * batch) % count]
        rows = np.array_split(rows, team.size)[team.number]
        return rows.reshape(-1, 3) if model.shares_queries else edges_of(rows)

    is_checked = (settings.patience or run.watcher) and len(data.valid) >= 20
    layer_rate = getattr(settings, "layer_rate", None)
    kind = Optimiser if team.size == 1 else partial(ShardedOptimiser, team)
    optimiser = kind(model, settings.optimiser, settings.rate, layer_rate=layer_rate)
    optimiser.summed = 2 * batch * contrast.terms
    return Stage(
        label,
        model,
        optimiser,
        lambda step: contrast.loss(edges(step), run.rng("rivals", step)),
        math.ceil(epochs * per_epoch),
        _validator(model, data, run) if is_checked else None,
        settings.patience,
        per_epoch,
        slows_down=settings.optimiser != "sgd",
    )


def _by_query(edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle edges (n, 3), keeping those of one query close together."""
    queries, rows = queries_of(edges)
    keys = rng.permutation(len(queries))[rows]
    return edges[_in_runs(rng.permutation(len(edges)), keys, _ANSWERS_TOGETHER, rng)]


def _in_runs(
    order: np.ndarray, keys: np.ndarray, length: int, rng: np.random.Generator
) -> np.ndarray:
    """Rearrange `order` into shuffled runs of one key, so that a batch holds only a few."""
    order = order[np.argsort(keys[order], kind="stable")]
    runs = np.arange(len(order)) // length
    return order[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]


def _validator(model: Embedding, data: TrainingData, run: Run) -> Callable[[], float]:
    sample = run.rng("checked").permutation(data.valid)[: model.checked_triples]
    return lambda: float((1 / rank_triples(model, data, sample, team=run.team)).mean())
