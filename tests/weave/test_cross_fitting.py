"""The questions that the training split lends the ranker, and what `effort` changes."""

import numpy as np
import pytest
import torch
from sample_graphs import QUICK

import kgweave
from kgweave.graph.data import TrainingData
from kgweave.text import encoders
from kgweave.training.run import Run
from kgweave.weave import cross_fitting
from kgweave.weave.ranker import Ranker
from kgweave.weave.settings import WeaveSettings

BRIEF = QUICK["weave"] | {"epochs": 3, "text_epochs": 1, "text_width": 16}


def test_held_triples_resemble_validation_in_relations_and_linked_pairs():
    lone = [(i, i % 2, i + 10_000) for i in range(8000)]
    linked = [(i, 0, i + 20_000) for i in range(1000)] + [(i + 20_000, 2, i) for i in range(1000)]
    valid = [(i, int(i < 100), i + 10_001) for i in range(400)]
    data = TrainingData(range(30_000), range(3), np.array(lone + linked), np.array(valid))
    held = cross_fitting.like_validation(data, np.random.default_rng(0))
    assert not held[len(lone) :].any()
    assert held.mean() == pytest.approx(0.15, abs=0.015)
    assert data.train[held, 1].mean() == pytest.approx(0.25, abs=0.04)


def test_a_stand_in_knows_neither_its_questions_nor_the_validation_split(weave_folder):
    weave = kgweave.load(weave_folder).predictor
    other = cross_fitting.stand_in(weave, Run())
    train, lent, whole = (
        set(map(tuple, triples.tolist()))
        for triples in (other.data.train, other.data.valid, weave.data.train)
    )
    assert lent and not lent & train and lent | train == whole
    assert all(source.data is other.data for source in other.sources)


def test_lent_questions_reach_the_ranker_and_leave_the_report_alone(folder, monkeypatch):
    counts, fit = [], Ranker.fit

    def counting(ranker, examples, run):
        counts.append(len(examples.queries))
        fit(ranker, examples, run)

    monkeypatch.setattr(Ranker, "fit", counting)
    plain, lent = (kgweave.train(folder, **BRIEF | {"cross_fits": n}) for n in (0, None))
    assert counts[1] > 1.5 * counts[0]
    assert lent.report["schedule"] == plain.report["schedule"]
    assert lent.report["history"].keys() == plain.report["history"].keys()
    again = kgweave.train(folder, **BRIEF | {"cross_fits": 1}, plan=lent.plan, minutes=1e-3)
    torch.testing.assert_close(again.predictor.state(), lent.predictor.state(), rtol=0, atol=0)


def test_a_tight_budget_goes_to_the_model_itself(folder):
    model = kgweave.train(folder, **BRIEF | {"cross_fits": 3}, minutes=1e-3)
    assert model.plan["fit.ranker.rounds"] == 0


@pytest.mark.parametrize(
    ("effort", "queries", "rounds"),
    [("usual", 600, 0), ("usual", 100, 1), ("high", 400, 2), ("high", 10, 4)],
)
def test_rounds_fill_the_room_that_validation_leaves(effort, queries, rounds):
    data = TrainingData([], [], np.zeros((1000, 3)), None)
    settings = WeaveSettings(effort=effort)
    assert cross_fitting.rounds_wanted(data, settings, queries, room=1000) == rounds


def test_a_handful_of_triples_lends_nothing():
    data = TrainingData([], [], np.zeros((3, 3)), None)
    assert cross_fitting.rounds_wanted(data, WeaveSettings(cross_fits=2), 200, room=1000) == 0


def test_high_effort_reads_with_the_larger_encoder_and_widens_what_is_unset(folder, monkeypatch):
    monkeypatch.setattr(encoders, "open_encoder", lambda *_: encoders.Lexical(16))
    monkeypatch.setattr("kgweave.weave.material.is_english", lambda *_: True)
    settings = BRIEF | {"encoder": None, "dim": None, "ranker": False, "effort": "high"}
    weave = kgweave.train(folder, **settings).predictor
    assert weave.material.text.encoder == encoders.LARGER_ENGLISH
    assert weave.sources[0].model.settings.dim == 1024
    assert weave.sources[0].model.settings.epochs == BRIEF["epochs"]
    assert (weave.settings.shortlist, WeaveSettings(effort="high").shortlist) == (30, 200)
    hurried = kgweave.train(folder, **settings, plan={"fit.reading.pretrained": 0}).predictor
    assert hurried.material.text.encoder == encoders.ENGLISH


def test_without_direct_paths_no_source_reads_a_candidates_neighbours(folder):
    weave = kgweave.train(folder, **BRIEF, direct_paths=False, ranker=False).predictor
    assert {"text", "context"} & {source.name for source in weave.sources} == {"text"}
