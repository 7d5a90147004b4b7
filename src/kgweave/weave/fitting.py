"""What a weave learns from the validation split: the blend's weights, and the ranker."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from kgweave.graph.adjacency import Adjacency
from kgweave.graph.directions import directed_count, edges_of, queries_of
from kgweave.kernels.memory import block_rows
from kgweave.progress import in_batches, say
from kgweave.scoring.reranking import shortlist
from kgweave.scoring.scorer import hide_known, sample_size
from kgweave.training.run import Run
from kgweave.weave.blend import fit_weights, sampled_rivals
from kgweave.weave.cross_fitting import rounds_wanted, stand_in
from kgweave.weave.ranker import Examples, Ranker, stacked

if TYPE_CHECKING:
    from kgweave.weave.model import Weave

_BLENDED_EDGES = 2000
_MOST_EXAMPLES = 2_500_000  # candidates, over all queries
_FEWEST_QUERIES = 100


def fitted_weights(weave: "Weave", run: Run) -> dict[str, float]:
    """The weight of each proposal, by name."""
    data = weave.data
    edges = run.rng("edges").permutation(edges_of(data.valid))[: sample_size(_BLENDED_EDGES, data)]
    names = list(weave.propose(np.zeros((1, 2), np.int64)))
    usual = np.array([weave.usual_weights().get(name, 0.0) for name in names])

    def fit(count: int) -> np.ndarray:
        parts = []
        for rows in in_batches("Blending", count, block_rows(len(data.entities))):
            queries, places = edges[rows, :2], np.arange(rows.stop - rows.start)
            planes = list(weave.propose(queries).values())
            excluded = hide_known(np.zeros_like(planes[0]), queries, data.known) < 0
            excluded[places, queries[:, 0]] = True
            answers = np.stack([plane[places, edges[rows, 2]] for plane in planes], axis=1)
            rivals = sampled_rivals(planes, excluded, run.rng("rivals", rows.start))
            parts.append((answers, *rivals))
        answers, proposals, logs = map(np.concatenate, zip(*parts, strict=True))
        return fit_weights(answers, proposals, logs, usual)

    weights = fit(run.afford("edges", len(edges), 200, fit)) if len(edges) else usual
    return dict(zip(names, weights.tolist(), strict=True))


def fitted_ranker(weave: "Weave", run: Run, seconds: float) -> tuple[list[str], Ranker | None]:
    """A ranker and the names of its features; none where the validation split is too small.

    `seconds` is how long the sources took to learn, which tells whether they can do so again.
    """
    data, settings = weave.data, weave.settings
    room = sample_size(settings.scale**2 * _MOST_EXAMPLES, data) // settings.shortlist
    queries = _validation_queries(weave, run)[:room]
    if len(queries) < _FEWEST_QUERIES:
        return [], None
    count = run.afford("queries", len(queries), 300, lambda n: _examples(weave, queries[:n]), 0.4)
    names, parts = _examples(weave, queries[:count])
    if sum(len(part.queries) for part in parts) < _FEWEST_QUERIES // 2:
        return [], None
    wanted = rounds_wanted(data, settings, len(queries), room)
    rounds = run.planned("rounds", lambda: int(min(wanted, run.seconds_left() / (3 * seconds))))
    lending = run.part("lent", 0.6)
    for number in range(rounds):
        say(f"Hiding some facts, to give the ranker more to learn from ({number + 1} of {rounds})")
        part = lending.part(str(number), 1 / (rounds - number))
        other = stand_in(weave, part.part("fit", 0.75))
        share = max(room - len(queries), room // 2) // rounds
        parts += _examples(other, _validation_queries(other, part)[:share])[1]
    run.seed_torch("start")
    ranker = Ranker(len(names), directed_count(len(data.relations))).to(weave.device)
    ranker.fit(Examples.joined(parts), run)
    return names, ranker


def _validation_queries(weave: "Weave", run: Run) -> np.ndarray:
    return run.rng("queries").permutation(queries_of(edges_of(weave.data.valid))[0])


def _examples(weave: "Weave", queries: np.ndarray) -> tuple[list[str], list[Examples]]:
    """Shortlists for validation queries (Q, 2), without those that miss every answer."""
    data = weave.data
    answers = Adjacency.of(data.valid, len(data.entities))
    queries = queries[np.argsort(queries[:, 1], kind="stable")]
    names, parts = list[str](), []
    for rows in in_batches("Gathering evidence", len(queries), block_rows(len(data.entities))):
        asked = queries[rows]
        proposals = weave.propose(asked)
        scores = weave.blend(asked, proposals)
        candidates = shortlist(scores, asked, data.graph, weave.settings.shortlist)
        named = weave.features(asked, candidates, scores, proposals)
        right, wrong = answers.holds(asked, candidates), ~data.known.holds(asked, candidates)
        useful = right.any(1) & wrong.any(1)
        features, *labels = (
            torch.from_numpy(array[useful]) for array in (stacked([*named.values()]), right, wrong)
        )
        names = list(named)
        parts.append(Examples(asked[useful], features.half(), *labels))
    return names, parts
