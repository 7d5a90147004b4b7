import numpy as np
import pytest
import torch

import kgweave
from kgweave.graph.directions import edges_of
from kgweave.models.baselines.geometric import TransE
from kgweave.models.batches import embedding_stage
from kgweave.models.contrast import Contrast
from kgweave.tasks.prepare import EMPTY, merged
from kgweave.training.run import Run

DATA = merged(
    EMPTY, kgweave.read([tuple(r) for r in ("arb", "arc", "ard", "asb")], columns="1,2,3")
)
EDGES = edges_of(DATA.train)


def translation(**settings):
    model = TransE(4, 2, TransE.Settings(dim=1, loss="margin", margin=100, **settings))
    model.entities.weight[:, 0] = torch.tensor([0, 1, 3, 7])
    model.relations.weight[:, 0] = torch.tensor([2, 50])
    return model


@pytest.mark.parametrize(("filtered", "wanted"), [(False, 99 + 100 + 96), (True, 99)])
def test_filtering_leaves_true_answers_out_of_the_negatives(filtered, wanted):
    contrast = Contrast(translation(sampling="all", filtered=filtered), DATA)
    assert contrast.loss(EDGES[:1], np.random.default_rng(0)).item() == wanted / 4


def test_the_asked_entity_is_a_negative_unless_it_is_an_answer():
    model = translation(sampling="all", filtered=True, self_negative=True)
    looped = merged(DATA, kgweave.read([tuple("ara")], columns="1,2,3"))
    losses = [Contrast(model, d).loss(EDGES[:1], np.random.default_rng(0)) for d in (DATA, looped)]
    assert [loss.item() for loss in losses] == pytest.approx([2 * 99 / 5, 0])


def test_a_wrong_relation_counts_only_where_it_does_not_hold():
    contrast = Contrast(translation(sampling="all", filtered=True, relation_negatives=1), DATA)
    found = [
        {
            round(5 * contrast.loss(edge[None], np.random.default_rng(seed)).item())
            for seed in range(9)
        }
        for edge in EDGES[:2]
    ]
    assert found == [{99}, {99, 99 + 100 + 1 - 47}]


def test_bernoulli_weights_favour_corrupting_the_side_that_has_one_entity():
    weights = Contrast(translation(weighting="bernoulli"), DATA)._weights(EDGES)
    assert weights.tolist() == [0.5, 0.5, 0.5, 1, 1.5, 1.5, 1.5, 1]


def test_sgd_moves_by_the_rate_for_each_violated_margin():
    model = translation(optimiser="sgd", rate=0.01, sampling="all", negatives=4, filtered=True)
    stage = embedding_stage("", model, DATA, Run(), lambda _: DATA.train[2:3], 1)
    stage.loss(0).backward()
    stage.optimiser.step(0, 1.0)
    # d is pulled back by the margin against a as the tail, and by b and c as heads it is pulled
    # and pushed alike; against itself as the head it is pulled once more, and pushed by nothing.
    assert model.entities.weight[3].item() == pytest.approx(7 - 0.01 * 2)
