"""The GPU's code path, as far as it can be run without a GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from kgweave.kernels.devices import open_device
from kgweave.tasks.registry import model_names

HERE = Path(__file__).parent


def test_every_model_works_on_a_strict_device_and_ranks_as_on_the_cpu(tmp_path, tiny_encoder):
    command = [sys.executable, HERE / "every_model.py", tmp_path, tiny_encoder[0]]
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [one["name"] for one in found] == model_names(), done.stderr
    for one in found:
        assert "error" not in one, one["error"]
        assert one["away"] == pytest.approx(one["home"], abs=0.005), one["name"]


@pytest.mark.parametrize(("has_gpu", "chosen"), [(True, "cuda"), (False, "cpu")])
def test_a_gpu_is_chosen_where_there_is_one(monkeypatch, has_gpu, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr(torch, "zeros", lambda count, device: torch.ones(count))
    assert open_device("auto").type == chosen
    assert open_device("cpu").type == "cpu"
