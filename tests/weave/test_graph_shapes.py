"""The default model on graphs of every shape."""

from dataclasses import replace

import numpy as np
import pytest
from sample_graphs import QUICK, world

import kgweave
from kgweave.weave.ranker import FOLDS, fold_of
from kgweave.weave.sources import SOURCES

FAST = {
    "dim": 16,
    "epochs": 3,
    "text_epochs": 1,
    "encoder": "lexical",
    "shortlist": 20,
    "text_width": 32,
    "cross_fits": 0,
}


def answers_soundly(model, head, relation):
    chances = [answer.probability for answer in model.predict(head, relation)]
    return bool(chances) and all(0 <= chance <= 1 for chance in chances)


@pytest.mark.parametrize("name", [*(source.name for source in SOURCES), "text_edges", "ranker"])
def test_each_source_can_be_switched_off(folder, name):
    model = kgweave.train(folder, **FAST, **{name: "off"})
    assert name not in [source.name for source in model.predictor.sources]
    result = model.evaluate()
    assert result.mrr > result.baseline.mrr + 0.2


def test_counts_of_facts_alone_make_no_model(folder):
    with pytest.raises(kgweave.InputError, match="needs one of"):
        kgweave.train(folder, structure=False, text=False, neighbours=False, paths=False)


def test_text_off_ignores_all_text(folder):
    bare = kgweave.read(folder)
    blank = replace(bare, entities=bare.entities.slice(0, 0))
    one, other = (kgweave.train(data, **FAST, text="off") for data in (bare, blank))
    assert one.evaluate() == other.evaluate()


def test_fifty_triples_are_too_few_for_a_ranker_but_not_for_rules():
    triples = [(f"p{i}", "lives", f"t{i % 4}") for i in range(24)]
    triples += [(f"t{i}", "in", f"c{i % 2}") for i in range(4)]
    triples += [(f"p{i}", "citizen", f"c{i % 2}") for i in range(22)]
    model = kgweave.train(triples)
    assert model.predictor.ranker is None
    assert [model.predict(p, "citizen")[0].id for p in ("p22", "p23")] == ["c0", "c1"]


@pytest.mark.parametrize("name", ["weave", "complex", "transr", "convkb"])
@pytest.mark.parametrize("triples", [[("a1", "r", "b1")], [("a1", "r", "a1"), ("b1", "r", "a1")]])
def test_the_smallest_graphs(name, triples):
    model = kgweave.train(triples, name, dim=4)
    assert answers_soundly(model, "b1", "r")
    assert model.explain("b1", "r", "b1").probability < 1
    assert 0 < len(model.discover()) <= 3


def test_one_relation_with_self_loops_and_a_hub():
    triples = [(f"n{i}", "r", "hub0") for i in range(3000)] + [
        (f"n{i}", "r", f"n{i}") for i in range(900)
    ]
    model = kgweave.train(triples, **FAST)
    assert [answer.id for answer in model.predict("n2000", "r", top=1)] == ["n2000"]


def test_thousands_of_relations_most_seen_once_and_many_between_one_pair():
    rng = np.random.default_rng(0)
    triples = [(f"e{rng.integers(99)}", f"r{i}", f"e{rng.integers(99)}") for i in range(3000)]
    model = kgweave.train(triples + [("e0", f"r{i}", "e1") for i in range(400)], **FAST)
    assert answers_soundly(model, "e5", "r2999")
    assert len(model.predict(head="e0", tail="e1", top=5)) == 5


def test_text_for_only_some_entities_and_a_description_of_a_megabyte(tmp_path):
    graph = world()
    graph.entities = [*graph.entities[:100], ("P200", "Long", "very long " * 100_000)]
    model = kgweave.train(graph.write(tmp_path), **FAST)
    assert model.predictor.material.text.encoded.any(1).sum() == 101
    assert answers_soundly(model, "P200", "knows")


def test_an_entity_in_no_triple_is_placed_by_its_description(tmp_path):
    graph = world()
    town = dict(row[:2] for row in graph.entities)["T7"]
    graph.entities.append(("X1", "Newcomer", f"a person from {town}"))
    model = kgweave.train(graph.write(tmp_path), **QUICK["weave"])
    assert "T7" in [answer.id for answer in model.predict("Newcomer", "lives", top=3)]


def test_validation_scores_come_from_the_network_that_never_saw_the_query(weave_folder):
    weave = kgweave.load(weave_folder).predictor
    queries = np.array([[entity, 2] for entity in range(40, 70)])
    before = weave.for_validation().score_all(queries)
    weave.ranker.networks[1].last.data += 1
    changed = (weave.for_validation().score_all(queries) != before).any(1)
    assert set(fold_of(queries)) == set(range(FOLDS))
    np.testing.assert_array_equal(changed, fold_of(queries) == 1)
