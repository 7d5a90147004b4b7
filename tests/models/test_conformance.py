"""What every model in the registry must do."""

import dataclasses
import shutil

import numpy as np
import pytest
import torch
from sample_graphs import QUICK, USUAL, quickly, world

import kgweave
from kgweave.graph.directions import edges_of
from kgweave.models.predictor import EmbeddingPredictor
from kgweave.tasks.registry import describe, model_names
from kgweave.training.table import ALL


def settings(name):
    return QUICK.get(name, USUAL)


@pytest.fixture(scope="module", params=model_names())
def model(request, tmp_path_factory, tiny_encoder):
    return quickly(request.param, world(), tmp_path_factory.mktemp("model"), tiny_encoder[0])


def scores(model):
    return model.predictor.score_all(edges_of(model.data.valid)[:, :2].copy())


def test_it_beats_the_frequency_baseline(model):
    result = model.evaluate()
    assert result.mrr > result.baseline.mrr + 0.03
    assert result.asked_relation.mrr > 0.6  # chance is 0.41


def test_a_saved_and_moved_model_gives_the_same_answers(model, tmp_path):
    model.save(tmp_path / "here")
    loaded = kgweave.load(shutil.move(tmp_path / "here", tmp_path / "there"))
    vars(model.predictor).pop("_read", None)  # remembered logits were rounded in other batches
    np.testing.assert_array_equal(scores(loaded), scores(model))
    for question in [("P1", "lives", None), (None, "citizen", "C2"), ("P3", None, "T5")]:
        assert loaded.predict(*question) == model.predict(*question)
    assert loaded.evaluate() == model.evaluate()


def test_replacing_the_test_split_changes_no_score(model, tmp_path, tiny_encoder):
    other = [("P1", "lives", "stranger"), ("P2", "unheard of", "T3"), ("P4", "speaks", "T0")]
    changed = dataclasses.replace(world(), test=other)
    again = quickly(model.name, changed, tmp_path, tiny_encoder[0])
    np.testing.assert_array_equal(scores(again), scores(model))
    assert again.calibration == model.calibration


def test_a_query_scores_the_same_alone_as_in_a_batch(model):
    queries = edges_of(model.data.valid)[::17, :2].copy()
    together = model.predictor.score_all(queries)
    alone = np.concatenate([model.predictor.score_all(query[None]) for query in queries])
    np.testing.assert_allclose(alone, together, atol=2e-3)


def test_answers_are_ordered_probabilities_of_unknown_facts(model):
    answers = model.predict(tail="C1", relation="citizen", top=1000)
    known = {h for h, r, t in world().train + world().valid if (r, t) == ("citizen", "C1")}
    assert {answer.id for answer in answers} == set(model.data.entities.ids) - known
    chances = [answer.probability for answer in answers]
    assert chances == sorted(chances, reverse=True)
    assert 0 <= chances[-1] < chances[0] <= 1


def test_true_triples_score_above_corrupted_ones(model):
    true = [triple for triple in world().test if triple[1] == "citizen"]
    false = [(h, r, f"C{(int(t[1]) + 1) % 6}") for h, r, t in true]
    right, wrong = ([row.probability for row in model.score(rows)] for rows in (true, false))
    assert np.mean(np.array(right) > np.array(wrong)) > 0.6


def test_an_update_keeps_the_numbers_and_answers_about_newcomers(model):
    new = [("A new", "lives", "T3"), ("A new", "speaks", "L3"), ("A new", "admires", "P3")]
    before = scores(model)
    updated = model.update(new)
    assert updated.data.entities.ids == [*model.data.entities.ids, "A new"]
    assert updated.predict("A new", "lives", include_known=True)[0].id == "T3"
    assert updated.evaluate().mrr > model.evaluate().mrr - 0.1
    np.testing.assert_array_equal(scores(model), before)


def test_every_way_of_scoring_an_embedding_agrees(model):
    if not isinstance(model.predictor, EmbeddingPredictor):
        pytest.skip("not a lone embedding")
    embedding, queries = model.predictor.embedding, torch.tensor([[0, 0], [5, 3], [9, 4], [5, 1]])
    own = torch.tensor([[1, 2, 2], [7, 0, 3], [9, 9, 8], [4, 1, 6]])
    with torch.no_grad():
        every, shared, chosen, one = embedding.scores(queries, ALL, own[:1], own, own[:, :1])
    torch.testing.assert_close(shared, every[:, own[0]], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(chosen, every.gather(1, own), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(one, chosen[:, :1], atol=1e-4, rtol=1e-4)


def test_dim_counts_real_numbers_and_every_setting_is_described(model):
    tables = [t for name, t in model.predictor.state().items() if name.endswith("entities.weight")]
    assert tables[0].shape == (len(model.data.entities), settings(model.name)["dim"])
    assert all(setting["meaning"] for setting in describe(model.name).settings.values())
