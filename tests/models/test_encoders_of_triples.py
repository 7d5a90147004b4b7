import numpy as np
import pytest
import torch
from sample_graphs import quickly, world

import kgweave
from kgweave.graph.triples import among
from kgweave.models.li.cross_encoder import CrossEncoder
from kgweave.models.li.descriptions import Descriptions, mean_states
from kgweave.models.li.fine_tuning import EncoderSettings, corrupted, fine_tuned
from kgweave.scoring.evaluator import rank_triples
from kgweave.tasks.prepare import EMPTY, merged, split
from kgweave.training import loop
from kgweave.training.run import Run

CPU = torch.device("cpu")


@pytest.fixture
def encoder(tiny_encoder, monkeypatch):
    monkeypatch.setattr("kgweave.models.li.cross_encoder.training_dtype", lambda _: torch.float32)
    rows = [("ab", "r", "c"), ("c", "st", "a [SEP]")]
    data = merged(EMPTY, kgweave.read(rows, columns="1,2,3"))
    return CrossEncoder.pretrained(str(tiny_encoder[0]), data, 20).eval()


def by_library(tiny_encoder, text, types=None):
    _, tokenizer, model = tiny_encoder
    ids = tokenizer(text, return_tensors="pt")["input_ids"]
    return model(input_ids=ids, token_type_ids=types and torch.tensor([types])).last_hidden_state[0]


def test_a_triple_is_read_as_three_texts_in_two_segments(encoder, tiny_encoder):
    states = by_library(tiny_encoder, "ab [SEP] r [SEP] c", [0, 0, 0, 0, 1, 1, 0, 0])
    torch.testing.assert_close(encoder(encoder.data.train)[:1], encoder.verdict(states[0]))
    entities, relations = mean_states(encoder, np.array([1]), True, np.random.default_rng(0))
    torch.testing.assert_close(entities[0], states[1:3].mean(0))
    torch.testing.assert_close(relations[0], states[4])


def test_a_description_alone_is_the_mean_of_its_own_tokens(encoder, tiny_encoder):
    entities, relations = mean_states(encoder, np.arange(3), False, np.random.default_rng(0))
    torch.testing.assert_close(entities[1], by_library(tiny_encoder, "ab")[1:3].mean(0))
    assert not relations.any()
    assert tiny_encoder[1].sep_token_id not in encoder._entity_tokens[0]


def test_descriptions_are_centred_and_nearly_white():
    states = torch.randn(4000, 4, generator=torch.manual_seed(0)) * torch.tensor([1, 2, 3, 4]) + 7
    vectors = Descriptions.of(states, torch.zeros(1, 4)).entities.float()
    assert vectors.mean(0).abs().max() < 1e-3 and vectors.var(0).sum() == pytest.approx(1, abs=0.01)
    assert vectors.var(0).max() < 2 * vectors.var(0).min()


def test_corrupted_triples_differ_in_one_end_and_are_not_facts(folder):
    data = split(kgweave.read(folder)).first
    false = corrupted(data, data.train, 0.0, np.random.default_rng(0))
    assert not among(false, data.train, len(data.entities)).any()
    changed = false != data.train
    assert (changed.sum(1) == 1).all() and changed.mean(0) == pytest.approx([0.5, 0, 0.5], abs=0.06)


@pytest.mark.parametrize("frozen", [0, 1])
def test_fine_tuning_lowers_the_loss_and_spares_frozen_layers(folder, tiny_encoder, frozen):
    data, run = split(kgweave.read(folder)).first, Run()
    own = {"encoder_epochs": 0.8, "encoder_rate": 0.01, "typed_negatives": 0, "frozen": frozen}
    tuned = fine_tuned(data, EncoderSettings(encoder=str(tiny_encoder[0]), **own), CPU, run)
    before = tiny_encoder[2].state_dict()
    moved = {n for n, weights in tuned.model.state_dict().items() if not weights.equal(before[n])}
    assert any("layer.1." in name for name in moved)
    assert any("layer.0." in name for name in moved) == bool(tuned.segments.any()) == (not frozen)
    assert run.schedule["Fine-tuning"]["epochs"] == pytest.approx(0.8, abs=0.01)
    if not frozen:  # the base rate alone gives 0.45
        assert np.mean([entry["loss"] for entry in run.history[""][-5:]]) < 0.42


def test_score_gives_the_classifiers_own_verdict(tmp_path, tiny_encoder):
    model = quickly("triple-encoder", world(72), tmp_path, tiny_encoder[0], recipe="paper")
    known, unknown = model.score([("P1", "lives", "T2"), ("P1", "lives", "nowhere")])
    coded = model.data.encode(kgweave.read([("P1", "lives", "T2")]).train)
    assert known.classifier == pytest.approx(
        model.predictor.encoder(coded).sigmoid().item(), abs=1e-3
    )
    assert unknown.classifier is None


def test_each_stage_of_desc_path_resumes_to_the_same_model(tmp_path, tiny_encoder, monkeypatch):
    def train(**more):
        own = {"descriptions": "in-triple", "epochs": 2, "encoder_epochs": 0.4}
        return quickly("desc-path", world(72), tmp_path, tiny_encoder[0], **own | more)

    wanted, step, stopped = train().predictor.state(), loop._step, []

    def interrupted(stage, run, position, steps):
        if position.step == 12 and stage.label not in stopped:
            stopped.append(stage.label)
            raise KeyboardInterrupt
        assert position.step >= 12 or stage.label not in stopped
        step(stage, run, position, steps)

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(loop, "_SAVING_SHARE", 1)
    monkeypatch.setattr(loop, "_step", interrupted)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            train(out=tmp_path / "model", resume=True)
    found = train(out=tmp_path / "model", resume=True).predictor.state()
    assert stopped == ["Fine-tuning", "Training", "Fusing"]
    assert all(found[name].equal(weights) for name, weights in wanted.items())


@pytest.mark.parametrize("name", ["ptranse", "optranse", "desc-path", "tce", "tce-text"])
def test_the_papers_recipe_learns_and_says_how_much_of_it_ran(name, tmp_path, tiny_encoder):
    own = {"recipe": "paper", "epochs": 2, "warm_epochs": 30, "rate": 0.001, "dim": 16}
    own |= {"bags": 8} if name == "tce-text" else {}
    model = quickly(name, world(72), tmp_path, tiny_encoder[0], **own)
    assert model.predictor.settings.optimiser == "sgd"
    assert model.report["schedule"]["Training"] == {"epochs": 2, "of": 2}
    assert model.predictor.embedding.entities.weight.norm(dim=1).max() < 1.0001
    data = model.data
    assert rank_triples(model.predictor.embedding, data, data.train).mean() < 20  # chance is 50
