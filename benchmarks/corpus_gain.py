"""What a corpus adds: two models' test figures, overall and on the triples that have a sentence.

Intervals are 95%, from a bootstrap over the triples, paired between the two models.
"""

import json
from pathlib import Path

import numpy as np
import typer

import kgweave
from kgweave.scoring.evaluator import rank_triples

RESAMPLES = 2000


def compared(before, after):
    """Of two models' figures (n,) for the same triples."""
    rng, gains = np.random.default_rng(0), after - before
    means = [rng.choice(gains, len(gains)).mean() for _ in range(RESAMPLES)]
    figures = before.mean(), after.mean(), *np.quantile(means, [0.025, 0.975])
    return dict(zip(("without", "with", "gain_from", "gain_to"), np.round(figures, 4), strict=True))


def main(without: Path, with_corpus: Path, data: Path):
    """Both models were trained on DATA, the second with a corpus."""
    test, ranks = kgweave.read(data).test, []
    for folder in (without, with_corpus):
        model = kgweave.load(folder)
        triples = model.data.encode(test)
        ranks.append(rank_triples(model.predictor, model.data, triples))
    covered = model.data.sentences.cover(triples)
    for name, rows in (("all", np.ones(len(triples), bool)), ("with a sentence", covered)):
        line = {"triples": name, "count": int(rows.sum())}
        line["mrr"] = compared(*((1 / one[:, rows]).mean(0) for one in ranks))
        line["hits10"] = compared(*((one[:, rows] <= 10).mean(0) for one in ranks))
        print(json.dumps(line))


if __name__ == "__main__":
    typer.run(main)
