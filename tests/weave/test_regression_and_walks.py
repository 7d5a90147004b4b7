"""Two sources, against ridge regressions solved one by one and a dense random walk."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sample_graphs import QUICK, random_triples, tastes, world

import kgweave
from kgweave.graph.adjacency import Adjacency
from kgweave.graph.data import NO_TRIPLES, TrainingData
from kgweave.graph.directions import edges_of
from kgweave.graph.likeness import DROPOUT, RIDGE, likeness, traits_of
from kgweave.kernels.inversion import invert_lower
from kgweave.paths.walks import reach
from kgweave.training.run import Run
from kgweave.weave.settings import WeaveSettings
from kgweave.weave.sources.regression import Regression


def ridge_weights(triples, entities):
    """Row i: the weights with which the other entities' traits best give those of entity i."""
    traits = np.zeros((entities, 7, entities))
    for anchor, relation, answer in edges_of(triples):
        traits[anchor, [relation, 6], answer] = 1
    traits = traits.reshape(entities, -1)
    traits /= traits.sum(0).clip(1) ** 0.25
    weights = np.zeros((entities, entities))
    for one in range(entities):
        others = np.delete(traits, one, axis=0)
        penalties = np.diag(RIDGE + DROPOUT * (others**2).sum(1))
        solved = np.linalg.solve(others @ others.T + penalties, others @ traits[one])
        weights[one] = np.insert(solved, one, 0)
    return weights


def names_of(model):
    return [source.name for source in model.predictor.sources]


@pytest.mark.parametrize(("size", "step"), [(1, 4), (12, 4), (13, 4), (5, 8), (300, 128)])
def test_the_sweep_inverts_from_the_lower_triangle_alone(size, step):
    factor = np.random.default_rng(size).normal(size=(size, size))
    matrix = factor @ factor.T / size + np.eye(size)
    found = invert_lower(torch.from_numpy(np.tril(matrix)).float(), step)
    np.testing.assert_allclose(found, np.tril(np.linalg.inv(matrix)), atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_both_proposals_are_the_predictions_of_ridge_regressions(seed):
    triples = random_triples(seed)
    data = TrainingData(range(32), range(3), triples, NO_TRIPLES)
    source = Regression(SimpleNamespace(data=data, settings=WeaveSettings()))
    source.learn(Run(), None)
    weights, facts = 100 * ridge_weights(triples, 32), np.zeros((6, 32, 32))
    anchors, relations, answers = edges_of(triples).T
    facts[relations, anchors, answers] = 1
    queries = np.argwhere(np.ones((32, 6))).copy()
    wanted = {"of anchor": weights @ facts, "of answer": facts @ weights.T}
    for name, plane in source.propose(queries).items():
        sums = wanted[name][queries[:, 1], queries[:, 0]]
        np.testing.assert_allclose(plane, 2 * sums / (1 + abs(sums)) ** 0.75, atol=1e-3)
    described = source.describe(queries, np.tile(np.arange(32), (len(queries), 1)))
    np.testing.assert_allclose(described["weight"], np.arcsinh(weights[queries[:, 0]]), atol=1e-3)


def test_groups_follow_the_communities_and_lose_nothing_between_them():
    places = np.random.default_rng(0).permutation(60)
    triples = np.concatenate([random_triples(0, count=600), random_triples(1, count=600)])
    triples[-len(random_triples(1, count=600)) :, ::2] += 30
    triples[:, ::2] = places[triples[:, ::2]]
    traits = traits_of(Adjacency.of(triples, 60))
    whole, halves, quarters = (
        likeness(traits, block, 60, np.random.default_rng(0)).toarray() for block in (60, 30, 29)
    )
    np.testing.assert_allclose(halves, whole, atol=1e-6)
    assert (np.count_nonzero(quarters, axis=1) == 15).all()


def test_only_the_strongest_partial_correlations_are_kept():
    traits = traits_of(Adjacency.of(random_triples(0, 600, 9000), 600))
    whole, thin = (likeness(traits, 600, k, np.random.default_rng(0)).toarray() for k in (600, 50))
    strengths = abs(whole) / np.sqrt(np.outer(whole.diagonal(), whole.diagonal()))
    assert np.count_nonzero(thin) == pytest.approx(600 * 50, rel=0.05)
    assert strengths[thin != 0].min() > 0.9999 * strengths[thin == 0].max()
    np.testing.assert_array_equal(thin[thin != 0], whole[thin != 0])


@pytest.mark.parametrize("seed", range(4))
def test_reach_is_a_walk_that_ends_at_its_start(seed):
    triples, moves = random_triples(seed, count=45), np.zeros((32, 32))
    np.add.at(moves, tuple(edges_of(triples)[:, ::2].T), 1)
    moves /= moves.sum(1, keepdims=True).clip(1)
    places, wanted = np.eye(32), 0
    for step in range(1, 10):
        places = places @ moves * (1 - np.eye(32))
        wanted += places * (step > 3)
    found = np.empty((32, 32), np.float32)
    reach(Adjacency.of(triples, 32), np.arange(32), found)
    np.testing.assert_allclose(2e-5 * np.expm1(found), wanted, atol=1e-4)


def test_regression_alone_finds_tastes_after_saving_and_for_a_newcomer(tmp_path):
    off = dict.fromkeys(("structure", "text", "paths", "neighbours", "degrees", "rates"), "off")
    graph, settings = tastes().write(tmp_path / "graph"), QUICK["weave"] | off | {"cross_fits": 1}
    result = kgweave.train(graph, out=tmp_path / "model", **settings).evaluate()
    model = kgweave.load(tmp_path / "model")
    assert names_of(model) == ["regression"]
    assert model.evaluate() == result
    assert result.mrr > result.baseline.mrr + 0.2
    updated = model.update([("A new", "likes", f"F{4 * i}") for i in range(6)])
    assert {int(answer.id[1:]) % 4 for answer in updated.predict("A new", "likes", top=3)} == {0}


def test_a_graph_that_grows_dense_keeps_its_walks(folder, weave):
    model = kgweave.train(folder, **QUICK["weave"], text="off")
    assert {"walks", "regression"} & {*names_of(model)} == {"walks"}
    assert not {"walks", "regression"} & {*names_of(weave)}
    updated = model.update(
        [(f"P{i}", "knows", f"P{i % 24 + 24 * j}") for i in range(240) for j in range(4)]
    )
    assert updated.predictor.data.is_dense
    assert names_of(updated) == names_of(model)
    assert "walks" in updated.explain(*world().test[0]).contributions


@pytest.mark.parametrize("name", ["regression", "walks"])
def test_each_can_be_switched_off_where_it_applies(name, tmp_path):
    graph = {"regression": tastes, "walks": world}[name]().write(tmp_path)
    assert name not in names_of(kgweave.train(graph, **QUICK["weave"], text="off", **{name: "off"}))
