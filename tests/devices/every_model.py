"""Run as a script: OUT ENCODER [MODEL]... Uses the models on the pretend GPU, and reports each."""

import json
import sys
import traceback
from pathlib import Path

import pretend_gpu
import pytest
import torch
from sample_graphs import QUICK, quickly, world

import kgweave
from kgweave.kernels import products
from kgweave.tasks.registry import model_names

pretend_gpu.install()
products.training_dtype = lambda device: torch.bfloat16  # as on a recent GPU
with pytest.raises(RuntimeError, match="two devices"):
    torch.ones(2, device="pretend") + torch.ones(2)
with pytest.raises((TypeError, RuntimeError)):
    torch.ones(2, device="pretend").numpy()

for name in sys.argv[3:] or model_names():
    scratch = Path(sys.argv[1], name)
    scratch.mkdir()
    brief = {"epochs": 0.2, "device": "pretend", "out": scratch / "model", "progress": False}
    brief |= {"encoder": sys.argv[2], "text_epochs": 0.2} if name == "weave" else {}
    brief |= dict.fromkeys({"warm_epochs", "plain_epochs"} & QUICK.get(name, {}).keys(), 0.2)
    try:
        model = quickly(name, world(72), scratch, sys.argv[2], **brief)
        found = {"away": model.evaluate(relation_triples=0).mrr}
        found["home"] = (
            kgweave.load(scratch / "model", device="cpu").evaluate(relation_triples=0).mrr
        )
        model = kgweave.load(scratch / "model", device="pretend")
        model = model.update([("New", "lives", "T3")], entities=[("New", "Ada", "from Bo")])
        model.explain("P1", "lives", "T2"), model.similar("P1"), model.score([("P1", "in", "T2")])
    except Exception:
        found = {"error": traceback.format_exc()}
    print(json.dumps({"name": name} | found), flush=True)
