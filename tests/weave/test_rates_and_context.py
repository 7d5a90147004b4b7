"""Two sources, against plain restatements of what they compute."""

import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sample_graphs import random_triples

from kgweave.graph.data import NO_TRIPLES, TrainingData
from kgweave.graph.directions import edges_of
from kgweave.models.settings import EmbeddingSettings
from kgweave.weave.sources.rates import Rates
from kgweave.weave.text_models import ContextModel


def log_rates(triples, entities, relation):
    data = TrainingData(range(entities), range(3), np.array(triples), NO_TRIPLES)
    source = Rates(SimpleNamespace(data=data, settings=None))
    return source.propose(np.array([[0, 5], [0, relation]]))["rate"][1]


@pytest.mark.parametrize("seed", range(6))
def test_rates_follow_their_definition(seed):
    triples, relation = random_triples(seed), seed
    edges = edges_of(triples).tolist()
    answered = [sum(edge[1:] == [relation, entity] for edge in edges) for entity in range(33)]
    others = [sum(edge[2] == entity for edge in edges) - answered[entity] for entity in range(33)]

    def cell(*counts):
        return tuple(int(1.5 * math.log2(count + 1)) for count in counts)

    sizes = Counter(map(cell, others, answered))
    hidden = Counter(cell(o, a - 1) for o, a in zip(others, answered, strict=True) if a)
    wanted = [
        (a + 1) * (hidden[cell(o, a)] + hidden.total() / 33) / (sizes[cell(o, a)] + 1) + 1e-5
        for o, a in zip(others, answered, strict=True)
    ]
    np.testing.assert_allclose(np.exp(log_rates(triples, 33, relation)), wanted, rtol=1e-4)


def test_where_each_has_one_parent_an_orphan_is_the_likeliest_child():
    triples = [(child, 0, child % 4) for child in range(4, 40)]
    triples += [(child, 1, 41) for child in range(4, 41)]
    assert log_rates(triples, 42, relation=1).argmax() == 40


def context_model(triples, entities=30):
    torch.manual_seed(0)
    texts = torch.nn.functional.normalize(torch.randn(entities, 8))
    model = ContextModel(texts, 3, EmbeddingSettings(dim=16), triples, random_triples(99)[:20])
    model.initialise()
    model.dropout.p = 0
    return model.eval()


@pytest.mark.parametrize("seed", range(4))
def test_a_fact_is_learned_as_if_it_were_missing(seed, monkeypatch):
    monkeypatch.setattr("kgweave.weave.text_models.training_dtype", lambda _: torch.float32)
    triples = random_triples(seed)
    triples = triples[np.unique(np.sort(triples[:, ::2]), axis=0, return_index=True)[1]]
    triples = triples[triples[:, 0] != triples[:, 2]]
    edges = edges_of(triples[:1])
    with torch.no_grad():
        batch = torch.from_numpy(edges)
        learned = context_model(triples).train().scores(batch[:, :2], batch[:, 2:])[0][:, 0]
    np.testing.assert_allclose(learned, context_model(triples[1:]).score_edges(edges), atol=1e-3)
    assert not np.allclose(learned, context_model(triples).score_edges(edges), atol=0.05)


def test_many_entities_are_described_in_parts_alike():
    model = context_model(random_triples(0, 5000, 9000), 5000)
    edges = np.array([[7, 2, 3], [7, 2, 4999]])
    scores = model.score_all(edges[:1, :2])[0, edges[:, 2]]
    np.testing.assert_allclose(scores, model.score_edges(edges), atol=1e-3)
