"""One-step rules, against counting by hand."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from sample_graphs import QUICK, fans, random_triples, tastes

import kgweave
from kgweave.graph.data import NO_TRIPLES, TrainingData
from kgweave.graph.directions import edges_of
from kgweave.weave.sources.pairs import Pairs

BRIEF = QUICK["weave"] | {"text": "off", "epochs": 1}


def has_pairs(model):
    return any(isinstance(source, Pairs) for source in model.predictor.sources)


@pytest.mark.parametrize("seed", range(4))
def test_a_candidate_gets_the_odds_of_its_best_rule(seed):
    triples = random_triples(seed, entities=10, count=90)
    edges = edges_of(triples).tolist()
    joined = [{(a, b) for a, r, b in edges if r == relation} for relation in range(8)]
    wanted = np.zeros((11, 8, 11))
    for (anchor, given, answer), asked in itertools.product(edges, range(8)):
        if asked != given:
            odds = len(joined[given] & joined[asked]) / (len(joined[given] - joined[asked]) + 5)
            place = anchor, asked, answer
            wanted[place] = max(wanted[place], math.log1p(odds / 0.02))
    data = TrainingData(range(11), range(4), triples, NO_TRIPLES)
    source = Pairs(SimpleNamespace(data=data, settings=None))
    found = source.propose(np.argwhere(np.ones((11, 8))))["odds"]
    np.testing.assert_allclose(found, wanted.reshape(88, 11), rtol=1e-5)


def test_inverses_are_found_beyond_a_short_shortlist(tmp_path):
    graph, settings = fans().write(tmp_path), BRIEF | {"shortlist": 2, "regression": "off"}
    lacking = kgweave.train(graph, **settings, pairs="off")
    model = kgweave.train(graph, **settings)
    assert (has_pairs(model), has_pairs(lacking)) == (True, False)
    assert model.evaluate().mrr > max(0.75, lacking.evaluate().mrr)


@pytest.mark.parametrize(
    ("graph", "off"), [(tastes, "text"), (fans, "paths"), (fans, "direct_paths")]
)
def test_it_needs_linked_pairs_and_one_step_paths(graph, off, tmp_path):
    assert not has_pairs(kgweave.train(graph().write(tmp_path), **BRIEF | {off: "off"}))
