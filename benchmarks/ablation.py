"""What each source of a saved weave adds, on the validation split.

    python benchmarks/ablation.py MODEL

For each row one source is left out, and the blend and the ranker are fitted again, without
cross-fitting. The other sources keep what they have learned.
"""

from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

import kgweave
from kgweave.progress import showing
from kgweave.scoring.evaluator import rank_triples
from kgweave.training.run import Run
from kgweave.weave.fitting import fitted_ranker, fitted_weights


def ablate(model: Path, most: int = 4000):
    """`most` validation triples are kept, for fitting and for ranking."""
    whole = kgweave.load(model).predictor
    valid = np.random.default_rng(0).permutation(whole.data.valid)

    def show(label, weave):
        ranks = rank_triples(weave.for_validation(), weave.data, valid, count=most)
        print(f"| {label} | {(1 / ranks).mean():.3f} |", flush=True)

    show("as saved", whole)
    whole.settings = whole.settings.model_copy(update={"cross_fits": 0})
    for name in ["cross-fitting", *(source.name for source in whole.sources)]:
        weave = copy(whole)
        weave.sources = [source for source in whole.sources if source.name != name]
        weave.data = replace(whole.data, valid=valid[:most])
        weave.weights = fitted_weights(weave, Run())
        weave.inputs, weave.ranker = fitted_ranker(weave, Run(), seconds=1)
        show(f"without {name}", weave)
    whole.ranker = None
    show("without the ranker", whole)


if __name__ == "__main__":
    import typer

    with showing(False):
        typer.run(ablate)
