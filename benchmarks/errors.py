"""Where a saved weave goes wrong: answers that miss the shortlist, and those misplaced in it.

    python benchmarks/errors.py MODEL [--test FILE]

Without --test it looks at the validation split, by out-of-fold scores.
"""

from pathlib import Path

import numpy as np

import kgweave
from kgweave.graph.directions import edges_of
from kgweave.scoring.evaluator import rank_triples
from kgweave.scoring.reranking import shortlist
from kgweave.scoring.scorer import Scoring, score_edges

DEGREES = [0, 1, 3, 10, 30, 100]
RELATIONS_SHOWN = 6


def errors(model: Path, test: Path | None = None, most: int = 10_000):
    weave = kgweave.load(model).predictor
    data = weave.data
    triples = data.encode(kgweave.read(test).train) if test else data.valid
    triples = np.random.default_rng(0).permutation(triples)
    scorer, known = (weave, data.known) if test else (weave.for_validation(), data.graph)
    ranks = rank_triples(scorer, data, triples, count=most).ravel()
    edges = edges_of(triples[:most])
    is_listed = listed(weave, edges, known)

    def show(label, chosen):
        if chosen.any():
            own, inside = ranks[chosen], is_listed[chosen]
            shares = chosen.mean(), (~inside).mean(), (inside & (own > 1)).mean()
            cells = [label, *(f"{share:.1%}" for share in shares), f"{(1 / own).mean():.3f}"]
            print("|", " | ".join(cells), "|")

    print("| questions | share | not shortlisted | misplaced | MRR |\n|---|---|---|---|---|")
    show("all", np.ones(len(edges), bool))
    pairs = [each[:, 0] * len(data.entities) + each[:, 2] for each in (edges, edges_of(data.train))]
    show("pair linked in train", np.isin(*pairs))
    show("pair not linked", ~np.isin(*pairs))
    bands = np.digitize(data.graph.degrees[edges[:, 2]], DEGREES) - 1
    for band, least in enumerate(DEGREES):
        show(f"answer's degree from {least}", bands == band)
    lost = np.bincount(edges[:, 1], 1 - 1 / ranks)
    for relation in np.argsort(-lost)[:RELATIONS_SHOWN]:
        end = "head" if relation % 2 else "tail"
        show(f"{end} of {data.relations.names[relation // 2]}", edges[:, 1] == relation)


def listed(weave, edges, known):
    """Whether each edge's answer is on its question's shortlist."""
    first = Scoring(lambda asked: weave.blend(asked, weave.propose(asked)))
    out = np.empty(len(edges), bool)
    for block in score_edges(first, edges, len(weave.data.entities), "Shortlisting"):
        lists = shortlist(block.scores, block.queries, known, weave.settings.shortlist)
        out[block.edges] = (lists[block.rows] == edges[block.edges, 2:]).any(1)
    return out


if __name__ == "__main__":
    import typer

    typer.run(errors)
