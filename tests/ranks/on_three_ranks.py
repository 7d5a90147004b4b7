"""Run by torchrun: DATA OUT SETTINGS. Sets the ranks' results against one process's."""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sample_graphs import QUICK, USUAL

import kgweave
from kgweave import team
from kgweave.models.sharding import SHARDABLE
from kgweave.tasks.registry import describe
from kgweave.training import shards

shards._FLOATS_AT_ONCE = 2000  # so that tables travel in several pieces
held, fetch = set(), shards.ShardedTable.fetch
shards.ShardedTable.fetch = lambda table, ids: (held.add(len(table.weight)), fetch(table, ids))
kgweave.join_ranks()

data, found = kgweave.read(sys.argv[1]), {}
new = [(f"P{i}", "knows", f"P{i + 5}") for i in range(24)]  # with old ones, 144: it splits evenly
for name in (kind.__name__.lower() for kind in SHARDABLE):
    settings = QUICK.get(name, USUAL) | {"epochs": 1, "batch": 252, "patience": 0, "negatives": 40}
    settings |= {key: 0 for key in describe(name).settings if key.endswith("dropout")}
    with patch.object(team, "_joined", team.ALONE):
        model = kgweave.train(data, name, progress=False, **settings)
        model.predictor.settings = model.predictor.settings.model_copy(update={"batch": 24})
        test = model.data.encode(data.test)
        ranks, alone = model.predictor.ranks(test), model.update(new).vectors()[1]
    moved = alone - model.vectors()[1]
    found[name] = {
        "ranks": np.mean(model.predictor.ranks(test) == ranks),
        "step": float(
            np.linalg.norm(model.update(new).vectors()[1] - alone) / np.linalg.norm(moved)
        ),
    }
try:
    kgweave.train(data, "complex", rate=1e30)
except kgweave.InputError as error:
    found["diverged"] = str(error)
whole = kgweave.train(data, "complex", out=Path(sys.argv[2], "model"), **json.loads(sys.argv[3]))
grown = whole.update([("New", "lives", "T3")])
found["tuned"] = kgweave.tune(data, "complex", trials=1, settings={"dim": 8, "epochs": 1}).mrr
found["rows"], found["entities"] = sorted(held), len(grown.data.entities)
Path(sys.argv[2], "found.json").write_text(json.dumps(found))
