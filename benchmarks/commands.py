"""Time every command through the API, the command line and the server, with peak memory.

    python benchmarks/commands.py SIZE FOLDER [--only NAME]... [--once]

SIZE is small, usual or large. FOLDER keeps the generated graph, its model and the figures, and a
later run adds to those. API and server times are of a first call and then a repeated one.
"""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated
from unittest.mock import patch
from urllib.parse import urlencode

import generate
import psutil
import typer

SIZES = {"small": (1000, 10_000), "usual": (100_000, 1_000_000), "large": (1_000_000, 10_000_000)}
LONG = ("train", "update", "discover", "audit", "tune")
MINUTES = 1  # for discover, audit and tune
TRIPLE = "e7", "r3", "e21"
MANY = [(f"e{i}", f"r{i % 7}", f"e{i + 1}") for i in range(100, 600)]
NEW = [(f"new{i}", relation, tail) for i, (_, relation, tail) in enumerate(MANY)]
KGWEAVE = [sys.executable, "-m", "kgweave"]


def calls(model):
    """By name: the Python call, the command line, and the server's request."""
    import kgweave
    from kgweave.tasks.inspect import inspect

    asked = dict(zip(("head", "relation", "tail"), TRIPLE, strict=True))
    question = {"head": TRIPLE[0], "relation": TRIPLE[1]}
    minutes, options = f"--minutes={MINUTES}", [f"--{k}={v}" for k, v in question.items()]
    return {
        "inspect": (lambda: inspect(kgweave.read("graph.tsv")), ["graph.tsv"], None),
        "train": (train, ["graph.tsv", "--out=again", "--overwrite"], None),
        "predict": (lambda: model.predict(**question), ["model", *options], question),
        "predict 500": (
            lambda: model.predict_many([(head, relation, None) for head, relation, _ in MANY]),
            ["model", "--queries=queries.tsv", "--json"],
            None,
        ),
        "explain": (lambda: model.explain(*TRIPLE), ["model", *TRIPLE], asked),
        "similar": (lambda: model.similar("e7"), ["model", "e7"], {"entity": "e7"}),
        "score 100": (lambda: model.score(MANY[:100]), ["model", "some.tsv"], MANY[:100]),
        "evaluate 100": (
            lambda: model.evaluate("some.tsv", relation_triples=0),
            ["model", "some.tsv", "--relation-triples=0"],
            None,
        ),
        "export": (
            lambda: model.export("vectors.npz", overwrite=True),
            ["model", "--out=vectors.npz", "--overwrite"],
            None,
        ),
        "update 500": (
            lambda: model.update(NEW),
            ["model", "new.tsv", "--out=again", "--overwrite"],
            None,
        ),
        "discover": (lambda: model.discover(minutes=MINUTES), ["model", minutes], "job"),
        "audit": (lambda: model.audit(minutes=MINUTES), ["model", minutes], "job"),
        "tune": (
            lambda: kgweave.tune("graph.tsv", "complex", minutes=MINUTES),
            ["graph.tsv", "--model=complex", minutes, f"--out=trials-{os.getpid()}"],
            None,
        ),
    }


def train():
    import kgweave
    from kgweave.models import learning

    def timed_stage(stage, run):
        seconds = timed(lambda: train_stage(stage, run))
        if stage.label == "Learning structure":
            width, epochs = stage.module.settings.dim, stage.steps / stage.per_epoch
            note("train", "notes", f"{seconds / epochs:.1f} s an epoch of width {width}")

    train_stage = learning.train_stage
    with patch.object(learning, "train_stage", timed_stage):
        result = kgweave.train("graph.tsv", out="model", overwrite=True).evaluate()
    note("evaluate 100", "notes", f"test MRR {result.mrr:.3f}, baseline {result.baseline.mrr:.3f}")


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def note(name, column, cell):
    with Path("figures.jsonl").open("a") as file:
        print(json.dumps([name, column, cell]), file=file)


def shown(*seconds):
    return ", ".join(f"{s * 1000:.0f} ms" if s < 1 else f"{s:.1f} s" for s in seconds)


def child(command):
    """The seconds and the peak memory of a new process."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - start, f"{usage.ru_maxrss / 2**20:.1f} GiB"


def through_api(name):
    import kgweave

    needs_model = name not in ("inspect", "train", "tune")
    call = calls(kgweave.load("model") if needs_model else None)[name][0]
    repeats = 1 if name.split()[0] in (*LONG, "inspect") else 2
    note(name, "API", shown(*(timed(call) for _ in range(repeats))))


def through_server(requests):
    def ask(method, path, body=None):
        headers = {"Content-Type": "application/json"}
        connection.request(method, f"/api/{path}", body and json.dumps(body), headers)
        reply = connection.getresponse()
        return json.load(reply) if reply.status < 300 else sys.exit(f"{path}: {reply.read()}")

    def send(path, request):
        if isinstance(request, dict):
            return ask("GET", f"{path}?{urlencode(request)}")
        if request != "job":
            return ask("POST", path, {"triples": request})
        ask("POST", f"jobs/{path}", {"minutes": MINUTES})
        while (state := ask("GET", f"jobs/{path}")["state"]) == "running":
            time.sleep(0.2)
        return state == "done" or sys.exit(f"{path} {state}")

    start, command = time.perf_counter(), [*KGWEAVE, "serve", "model", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[1]
            connection = http.client.HTTPConnection("127.0.0.1", int(port))
            ask("GET", "model")
            note("serve", "command line", shown(time.perf_counter() - start))
            for name, request in requests.items():
                turns = [(name.split()[0], request)] * (1 if request == "job" else 2)
                note(name, "server", shown(*(timed(lambda t=t: send(*t)) for t in turns)))
            note(
                "serve", "memory", f"{psutil.Process(server.pid).memory_info().rss / 2**30:.1f} GiB"
            )
        finally:
            server.terminate()


def main(
    size: str,
    folder: Path,
    only: list[str] | None = None,
    once: Annotated[bool, typer.Option(help="Time long commands through the API alone.")] = False,
    api: Annotated[bool, typer.Option(hidden=True)] = False,
):
    folder.mkdir(parents=True, exist_ok=True)
    script = Path(__file__).resolve()
    os.chdir(folder)
    if api:
        return through_api(only[0])
    if not Path("graph.tsv").exists():
        generate.write(Path("graph.tsv"), *SIZES[size])
    tables = {"some": MANY[:100], "new": NEW, "queries": [(h, r, "?") for h, r, _ in MANY]}
    for name, rows in tables.items():
        Path(f"{name}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    requests = {}
    for name, (_, arguments, request) in calls(None).items():
        if not only or name.split()[0] in only:
            memory = child([sys.executable, script, size, ".", "--api", f"--only={name}"])[1]
            if not once or name.split()[0] not in LONG:
                seconds, memory = child([*KGWEAVE, name.split()[0], *arguments])
                note(name, "command line", shown(seconds))
                requests |= {name: request} if request else {}
            note(name, "memory", memory)
    if requests:
        through_server(requests)
    lines = Path("figures.jsonl").read_text().splitlines()
    cells = {(name, column): cell for name, column, cell in map(json.loads, lines)}
    columns = ["API", "command line", "server", "memory", "notes"]
    print(f"| {size} | {' | '.join(columns)} |\n|{'---|' * 6}")
    for name in [*calls(None), "serve"]:
        print(f"| {name} | {' | '.join(cells.get((name, column), '') for column in columns)} |")
    return None


if __name__ == "__main__":
    typer.run(main)
