"""More questions for the ranker: training triples that a second weave has not seen."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kgweave.graph.data import TrainingData
from kgweave.training.run import Run
from kgweave.weave.settings import WeaveSettings

if TYPE_CHECKING:
    from kgweave.weave.model import Weave

_HELD_SHARE = 0.15
_MOST_HELD = 0.3  # of one kind of triple, or too little of it would be left to learn from
_SHARE_OF_EPOCHS = 0.6
_FEWEST_TRIPLES = 100
_MOST_ROUNDS = {"usual": 1, "high": 4}


def rounds_wanted(data: TrainingData, settings: WeaveSettings, queries: int, room: int) -> int:
    """How many stand-ins to train for a ranker that has `queries`, and `room` for so many."""
    if len(data.train) < _FEWEST_TRIPLES:
        return 0
    if settings.cross_fits is not None:
        return settings.cross_fits
    if queries > room / 2:  # they would cost more than they add
        return 0
    filling = math.ceil((room - queries) / (2 * _HELD_SHARE * len(data.train)))
    return min(filling, _MOST_ROUNDS[settings.effort])


def like_validation(data: TrainingData, rng: np.random.Generator) -> np.ndarray:
    """Which training triples (n,) to hold out, in the validation split's mix of relations and of
    linked pairs: those that another training triple joins, and that are far easier.
    """
    pairs = data.pairs(data.train)
    linked, which, links = np.unique(pairs, return_inverse=True, return_counts=True)
    kinds = 2 * data.train[:, 1] + (links[which] > 1)
    wanted = 2 * data.valid[:, 1] + np.isin(data.pairs(data.valid), linked)
    shares = [np.bincount(k, minlength=2 * len(data.relations)) / len(k) for k in (wanted, kinds)]
    chances = np.minimum(_HELD_SHARE * shares[0][kinds] / shares[1][kinds], _MOST_HELD)
    return rng.random(len(kinds)) < chances


def stand_in(weave: "Weave", run: Run) -> "Weave":
    """A weave with the same blend, briefly trained, whose validation split is a part of train."""
    data, held = weave.data, like_validation(weave.data, run.rng("held"))
    rest = replace(data, train=data.train[~held], valid=data.train[held])
    other = type(weave)(rest, weave.settings, weave.device)
    other.thoroughness = _SHARE_OF_EPOCHS
    other.fit_beside(weave, replace(run, history={}, schedule={}))  # its curves are not the model's
    return other
