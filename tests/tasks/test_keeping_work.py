"""Training that is cut short, repeated, budgeted or aimed at the wrong place."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from sample_graphs import LATER_WEAVES, QUICK, USUAL

import kgweave
from kgweave import InputError, store
from kgweave.tasks.registry import model_names

SAVED = Path(__file__).parent / "saved"
TRAINING = """
import json, sys, kgweave
from kgweave.training import loop
loop.SECONDS_BETWEEN_CHECKPOINTS = 0.01
loop._SAVING_SHARE = 1
kgweave.train(sys.argv[1], out=sys.argv[2], resume=True, overwrite=True, **json.loads(sys.argv[3]))
"""


def assert_same(one, other):
    for name, tensor in one.predictor.state().items():
        assert torch.equal(tensor, other.predictor.state()[name]), name
    assert one.calibration == other.calibration


def test_a_run_killed_at_random_moments_resumes_to_the_same_model(folder, weave, tmp_path):
    out, rng = tmp_path / "model", random.Random(0)
    earlier = kgweave.train(folder, "distmult", out=out, **USUAL)
    command = [sys.executable, "-c", TRAINING, folder, out, json.dumps(QUICK["weave"])]
    for stage in ("structure", "text", "fold0", "fold1"):
        with subprocess.Popen(command) as process:
            while process.poll() is None and not any(tmp_path.glob(f"model.partial/*{stage}*")):
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.03))
            process.kill()
        assert process.returncode != 0
        assert_same(kgweave.load(out), earlier)
    with pytest.raises(InputError, match="settings changed"):
        kgweave.train(folder, out=out, resume=True, **QUICK["weave"] | {"dim": 8})
    assert_same(kgweave.train(folder, out=out, resume=True, **QUICK["weave"]), weave)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_budget_becomes_a_plan_that_repeats_the_run(folder):
    chosen = QUICK["weave"] | {"epochs": 100_000}
    rushed = kgweave.train(folder, minutes=0.03, **chosen)
    assert rushed.plan["fit.sources.structure.steps"] < 100_000
    assert_same(kgweave.train(folder, plan=rushed.plan, **chosen), rushed)


def test_another_seed_gives_another_model(folder):
    one, other = (kgweave.train(folder, "distmult", seed=seed, **USUAL) for seed in (0, 1))
    assert not np.allclose(one.vectors()[1], other.vectors()[1])


def test_nothing_is_overwritten_unasked(folder, weave_folder):
    for out, resume in ((weave_folder, False), (weave_folder, True), (folder, False)):
        with pytest.raises(InputError, match="holds"):
            kgweave.train(folder, out=out, resume=resume)
    with pytest.raises(InputError, match="other files"):
        kgweave.train(folder, out=folder, overwrite=True)
    with pytest.raises(InputError, match="Cannot write"):
        kgweave.train(folder, out=folder / "train.tsv" / "model")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": 8}, "Did you mean dim"),
        ({"dim": 7}, "multiple of 2"),
        ({"model": "optranse", "dim": 7}, "multiple of block"),
        ({"model": "transx"}, "Choose one of: weave"),
        ({"device": "abacus"}, "--device cpu"),
        ({"minutes": 0}, "above 0"),
        ({"model": "complex", "rate": 1e30}, "Lower the learning rate"),
        ({"model": "transr", "dim": 16_384, "negatives": 10**9}, "GiB of memory"),
    ],
)
def test_a_mistake_gets_a_message_with_the_way_out(folder, options, message):
    with pytest.raises(InputError, match=message):
        kgweave.train(folder, **options)


@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", [*model_names(), *LATER_WEAVES])
def test_models_of_every_format_version_give_their_answers(version, name):
    model = kgweave.load(SAVED / f"format-{version}" / name)
    wanted = json.loads((SAVED / f"format-{version}" / "answers.json").read_text())[name]
    answers = {
        answer.id: answer.probability for answer in model.predict(*wanted["question"], top=3)
    }
    assert answers == pytest.approx(wanted["answers"], rel=0.01)
    assert model.score([wanted["triple"]])[0].probability == pytest.approx(
        wanted["score"], rel=0.01
    )
    assert model.evaluate().mrr == pytest.approx(wanted["mrr"], abs=0.01)
