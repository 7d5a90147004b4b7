"""The likeliest missing facts of a whole graph."""

from collections.abc import Iterable

import numpy as np

from kgweave.graph.directions import directed, triples_of
from kgweave.graph.triples import among, keys
from kgweave.graph.vocabulary import Vocabulary
from kgweave.progress import in_batches
from kgweave.scoring.scorer import hide_known, sample_size, score_in_blocks
from kgweave.tasks.fitted import Fitted
from kgweave.tasks.predict import check_top
from kgweave.tasks.results import Fact, Results, named
from kgweave.training.run import Run, deadline_after

_WEIGHED_QUERIES = 20_000_000
_ASKED_QUERIES = 20_000
_ANSWERS = 10
_CHECKED_PER_RESULT = 3
_FEWEST_CHECKED = 2000


def discover(
    model: Fitted,
    top: int = 100,
    *,
    relations: Iterable[str] | None = None,
    entities: Iterable[str] | None = None,
    reverses: bool = True,
    minutes: float | None = None,
) -> Results[Fact]:
    """Facts that are not known, likeliest first, with `score`'s probability.

    `relations` and `entities` (ids or names) narrow the search. Without `reverses`, a known fact
    turned round is left out. Only the questions likeliest to lack an answer are asked.
    """
    check_top(top)
    data, run = model.data, Run(model.seed, deadline_after(minutes))
    kinds, anchors = _chosen(data.relations, relations), _chosen(data.entities, entities)
    wanted = max(sample_size(_ASKED_QUERIES, data), 2 * top)
    queries, demands = _likely_lacking(model, anchors, kinds, wanted, run.part("weigh", 0.3))
    checked = max(_CHECKED_PER_RESULT * top, sample_size(_FEWEST_CHECKED, data))
    answers = max(_ANSWERS, 2 * top // max(len(queries), 1))

    def leads(count: int) -> np.ndarray:
        return _leads(model, queries[:count], demands[:count], answers, reverses)

    triples = leads(run.afford("asked", len(queries), 200, leads, 0.6))[:checked]
    count = run.afford("checked", len(triples), top, lambda n: model.plausibility(triples[:n]), 0.8)
    triples = triples[:count]
    chances = model.plausibility(triples)
    order = np.argsort(-chances, kind="stable")[:top]
    return Results(Fact, (Fact(*named(data, triples[i]), float(chances[i])) for i in order))


def _chosen(vocabulary: Vocabulary, texts: Iterable[str] | None) -> np.ndarray:
    if texts is None:
        return np.arange(len(vocabulary))
    texts = [texts] if isinstance(texts, str) else texts
    return np.unique(np.array([vocabulary.find(text) for text in texts], np.int64))


def _likely_lacking(
    model: Fitted, anchors: np.ndarray, kinds: np.ndarray, count: int, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """The queries (count, 2) likeliest to lack an answer, best first, and their chances."""
    relations = np.concatenate([directed(kinds), directed(kinds, True)])
    holders = model.data.profiles.counts.T.tocsr()
    is_chosen = np.isin(np.arange(len(model.data.entities)), anchors)
    share = _WEIGHED_QUERIES // max(len(relations), 1)
    queries, demands = np.empty((0, 2), np.int64), np.empty(0)
    for rows in in_batches("Choosing questions", len(relations), 1):
        (relation,) = relations[rows]
        asked = anchors
        if len(anchors) > share:  # too many to weigh: those that hold the relation, and a sample
            held = holders.indices[holders.indptr[relation] : holders.indptr[relation + 1]]
            asked = np.union1d(
                held[is_chosen[held]], run.rng("anchors", relation).choice(anchors, share)
            )
        fresh = np.stack(np.broadcast_arrays(asked, relation), axis=1)
        queries = np.concatenate([queries, fresh])
        demands = np.concatenate([demands, model.plausibility.demand(fresh)])
        if len(demands) > count:
            kept = np.argpartition(-demands, count)[:count]
            queries, demands = queries[kept], demands[kept]
    order = np.argsort(-demands, kind="stable")
    return queries[order], demands[order]


def _leads(
    model: Fitted, queries: np.ndarray, demands: np.ndarray, answers: int, reverses: bool
) -> np.ndarray:
    """The queries' best answers as distinct triples (n, 3), by what one side says of them."""
    data, count = model.data, len(model.data.entities)
    order = np.argsort(queries[:, 1], kind="stable")
    queries, demands = queries[order], demands[order]
    found, promise = [np.empty((0, 3), np.int64)], [np.empty(0)]
    for rows, scores in score_in_blocks(model.predictor, queries, count, "Asking"):
        hide_known(scores, queries[rows], data.known)
        leaders, shares = model.calibration.answers.leaders(scores, answers)
        edges = np.column_stack([queries[rows].repeat(leaders.shape[1], 0), leaders.ravel()])
        found.append(triples_of(edges))
        promise.append((shares + np.log(demands[rows, None] + 1e-12)).ravel())
    triples = np.concatenate(found)[np.argsort(-np.concatenate(promise), kind="stable")]
    triples = triples[np.sort(np.unique(keys(triples, count), return_index=True)[1])]
    triples = triples[~among(triples, data.facts, count)]
    return triples if reverses else triples[~among(triples[:, ::-1], data.facts, count)]
