"""What a weave learns from the validation split: the blend's weights, and the ranker."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from kgweave.graph.adjacency import Adjacency
from kgweave.graph.directions import directed_count, edges_of, queries_of
from kgweave.kernels.memory import block_rows
from kgweave.progress import in_batches
from kgweave.scoring.reranking import shortlist
from kgweave.scoring.scorer import hide_known, sample_size
from kgweave.training.run import Run
from kgweave.weave.blend import fit_weights, sampled_rivals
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


def fitted_ranker(weave: "Weave", run: Run) -> tuple[list[str], Ranker | None]:
    """A ranker and the names of its features; none where the validation split is too small."""
    queries = run.rng("queries").permutation(queries_of(edges_of(weave.data.valid))[0])
    wanted = min(len(queries), sample_size(_MOST_EXAMPLES, weave.data) // weave.settings.shortlist)
    if wanted < _FEWEST_QUERIES:
        return [], None
    count = run.afford("queries", wanted, 300, lambda n: _examples(weave, queries[:n]), 0.4)
    names, examples = _examples(weave, queries[:count])
    if len(examples.queries) < _FEWEST_QUERIES // 2:
        return [], None
    run.seed_torch("start")
    ranker = Ranker(len(names), directed_count(len(weave.data.relations))).to(weave.device)
    ranker.fit(examples, run)
    return names, ranker


def _examples(weave: "Weave", queries: np.ndarray) -> tuple[list[str], Examples]:
    """Shortlists for validation queries (Q, 2), without those that miss every answer."""
    data = weave.data
    answers = Adjacency.of(data.valid, len(data.entities))
    queries = queries[np.argsort(queries[:, 1], kind="stable")]
    kept, parts = [], []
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
        kept.append(asked[useful])
        parts.append((features.half(), *labels))
    return list(named), Examples(np.concatenate(kept), *map(torch.cat, zip(*parts, strict=True)))
