"""Test MRR against training time, beside PyKEEN at its best published settings.

    python benchmarks/curve.py models POINTS MODEL...
    python benchmarks/curve.py peer POINTS FB15k-237 --peer-python PATH/TO/python
    python benchmarks/curve.py draw POINTS PICTURE

The first two add to the file POINTS. Drawing needs matplotlib.
"""

import json
from pathlib import Path

import typer

PEER, PUBLISHED = "PyKEEN's TuckER", 0.358  # Balažević et al. 2019, on FB15k-237
COLOURS = {"weave": "#2a6fdb", "complex": "#1a9474", PEER: "#d2641c"}

app = typer.Typer()


def add(points: Path, name: str, seconds: float, mrr: float):
    with points.open("a", encoding="utf-8") as file:
        print(json.dumps([name, seconds, round(mrr, 4)]), file=file)


@app.command()
def models(points: Path, folders: list[Path]):
    import kgweave

    for model in map(kgweave.load, folders):
        add(points, model.name, model.report["seconds"], model.evaluate(relation_triples=0).mrr)


@app.command()
def peer(points: Path, data: str, peer_python: str = typer.Option(), minutes: float = 10):
    import numpy as np
    from race import peer_points

    import kgweave
    from kgweave.tasks.prepare import split

    dataset = kgweave.read(data)
    own = split(dataset).first
    test = own.encode(dataset.test)
    test = test[(test >= 0).all(axis=1)]
    marks = [60 * minutes / part for part in (16, 4, 1)]
    for point in peer_points(own, np.concatenate([own.valid, test]), peer_python, marks, test):
        add(points, PEER, point["seconds"], point["mrr"])


@app.command()
def draw(points: Path, picture: Path):
    from matplotlib import pyplot

    rows = sorted(map(json.loads, points.read_text(encoding="utf-8").splitlines()))
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name, colour in COLOURS.items():
        minutes, mrrs = zip(*((s / 60, mrr) for own, s, mrr in rows if own == name), strict=True)
        axes.plot(minutes, mrrs, "o-", color=colour, label=name)
    axes.axhline(PUBLISHED, color=COLOURS[PEER], linestyle=":", label="TuckER as published")
    axes.set(xscale="log", xlabel="minutes of training, on one core", ylabel="test MRR")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    app()
