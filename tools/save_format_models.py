"""Save a tiny model of each kind in the current format, with its answers, for the tests.

Run it when a model, a source or a format version is added. What is already saved is never replaced.
"""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from kgweave.store import FORMAT_VERSION
from kgweave.tasks.registry import model_names

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.append(str(TESTS))
from sample_graphs import LATER_WEAVES, quickly, save_tiny_encoder, world  # noqa: E402

folder = TESTS / "tasks" / "saved" / f"format-{FORMAT_VERSION}"
listing = folder / "answers.json"
answers = json.loads(listing.read_text()) if listing.exists() else {}
graph = world(people=72)
graph.valid, graph.train = graph.valid + graph.train[:60], graph.train[60:]  # enough for a ranker
head, relation, tail = graph.test[0]
with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
    encoder = save_tiny_encoder(Path("encoder"))[0]
    for name in {*model_names(), *LATER_WEAVES} - answers.keys():
        kind = "weave" if name in LATER_WEAVES else name
        own = {"text_width": 4, "shortlist": 20} if kind == "weave" else {}
        model = quickly(kind, graph, Path(scratch), encoder, out=folder / name, dim=8, **own)
        answers[name] = {
            "question": [head, relation],
            "answers": {row.id: row.probability for row in model.predict(head, relation, top=3)},
            "triple": [head, relation, tail],
            "score": model.score([(head, relation, tail)])[0].probability,
            "mrr": model.evaluate().mrr,
        }
listing.write_text(json.dumps(answers, indent=1, sort_keys=True) + "\n")
