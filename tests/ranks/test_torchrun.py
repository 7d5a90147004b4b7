"""Several ranks on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from sample_graphs import QUICK, USUAL

import kgweave
from kgweave.training.workspace import Workspace

HERE = Path(__file__).parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(HERE.parent), "KGWEAVE_BF16": "0"}
ENVIRONMENT |= {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
COMPLEX = USUAL | {"optimiser": "adam", "rate": 0.01, "batch": 48, "patience": 20}
OFTEN_SAVING = """
from kgweave import cli
from kgweave.training import loop
loop.SECONDS_BETWEEN_CHECKPOINTS = 0.01
loop._SAVING_SHARE = 1
cli.main()
"""


def torchrun(ranks, *arguments):
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *map(str, arguments)], env=ENVIRONMENT, **pipes)


def finished(process):
    try:
        out, errors = process.communicate(timeout=240)
    finally:
        process.terminate()
    assert process.returncode == 0, errors
    return out


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


@pytest.fixture(scope="module")
def on_three(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("ranks")
    finished(torchrun(3, HERE / "on_three_ranks.py", folder, out, json.dumps(COMPLEX)))
    return out


def test_three_ranks_rank_and_step_as_one_process_does(on_three):
    found = json.loads((on_three / "found.json").read_text())
    assert "Lower the learning rate" in found.pop("diverged")
    assert found.pop("tuned") > 0  # on the first rank alone
    assert (found.pop("entities"), found.pop("rows")) == (277, [92, 93])
    for name, own in found.items():
        assert own["ranks"] > 0.98, name
        # Batch normalisation sees only a rank's part of the batch.
        is_exact = name not in ("tucker", "conve", "convr", "interacte")
        assert own["step"] < (0.01 if is_exact else 0.9), name


def test_a_run_with_a_rank_killed_resumes_on_fewer_to_the_same_model(folder, on_three, tmp_path):
    script, out = tmp_path / "often.py", tmp_path / "model"
    script.write_text(OFTEN_SAVING)
    command = ["train", folder, "--out", out, "--model=complex", "--resume", *options(COMPLEX)]

    def step():
        saved = Workspace(tmp_path / "model.partial").load("fit.stage")
        return saved[1]["step"] if saved else 0

    for ranks in (3, 2):
        earlier = step()
        with torchrun(ranks, script, *command) as process:
            while process.poll() is None and step() <= earlier + 20:
                time.sleep(0.005)
            psutil.Process(process.pid).children()[-1].kill()
            process.communicate(timeout=60)
        assert process.returncode != 0
        assert earlier < step() < 16 * COMPLEX["epochs"]
        assert not out.exists()
    finished(torchrun(1, script, *command))
    resumed, whole = (kgweave.load(one).vectors()[1] for one in (out, on_three / "model"))
    assert np.linalg.norm(resumed - whole) < 0.01 * np.linalg.norm(whole)


def test_two_ranks_train_an_ordinary_weave_within_a_budget(folder, weave, tmp_path):
    command = ["train", folder, "--out", tmp_path / "model", "--minutes=3", "--json"]
    report = json.loads(finished(torchrun(2, "-m", "kgweave", *command, *options(QUICK["weave"]))))
    model = kgweave.load(tmp_path / "model")
    assert model.report == report
    assert model.evaluate().mrr == pytest.approx(weave.evaluate().mrr, abs=0.05)
