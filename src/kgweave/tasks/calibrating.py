"""What is fitted and measured on the validation split once a model is trained."""

from dataclasses import asdict
from typing import Any

import numpy as np

from kgweave.models.predictor import Predictor
from kgweave.scoring.calibration import Leaders
from kgweave.scoring.demand import Demand
from kgweave.scoring.evaluator import rank_triples
from kgweave.scoring.plausibility import USUAL, Plausibility
from kgweave.scoring.scorer import Scorer, sample_size
from kgweave.tasks.evaluate import Evaluation
from kgweave.tasks.fitted import Calibration
from kgweave.training.run import Run

_CONTRASTED = 1500
_ABLATED = 400


def calibrate(predictor: Predictor, run: Run) -> tuple[Calibration, dict[str, Any]]:
    """Fit the probabilities on validation triples, and measure on them in the same pass."""
    data, scorer, calibration = predictor.data, predictor.for_validation(), Calibration()
    most = sample_size(predictor.most_validated, data)
    valid = affordable(predictor, scorer, data.valid, run.part("ranks", 0.25), most)
    calibration.answers.fit_scale(scorer, data, valid)
    leaders = Leaders(calibration.answers, data)
    ranks = rank_triples(scorer, data, valid, leaders)
    report: dict[str, Any] = {"validation": asdict(Evaluation.of_ranks(data, valid, ranks))}
    report["calibration"] = leaders.fit()
    demand = Demand(data)
    demand.fit(run.rng("demand"))
    plausibility = Plausibility(scorer, data.graph, calibration.answers, demand, USUAL)
    contrasted = valid if len(valid) == len(data.valid) else valid[: len(valid) // 3]
    contrasted = contrasted[: sample_size(_CONTRASTED, data)]
    plausibility.fit(contrasted, len(contrasted) / len(data.valid), run.rng("contrast"))
    calibration.demand = demand.coefficients.tolist()
    calibration.triples = plausibility.coefficients.tolist()
    if ablations := predictor.ablations():
        sample = valid[: min(sample_size(_ABLATED, data), len(contrasted))]
        left = {name: rank_triples(one, data, sample) for name, one in ablations.items()}
        left["all"] = ranks[:, : len(sample)]
        report["sources"] = {name: float((1 / found).mean()) for name, found in left.items()}
        report["sources_triples"] = len(sample)
    return calibration, report


def affordable(
    predictor: Predictor, scorer: Scorer, triples: np.ndarray, run: Run, most: int
) -> np.ndarray:
    """The triples in random order; at most `most`, and fewer if there is no time for those."""
    triples = run.rng("order").permutation(triples)[:most]
    count = run.afford(
        "triples", len(triples), 50, lambda n: rank_triples(scorer, predictor.data, triples[:n])
    )
    return triples[:count]
