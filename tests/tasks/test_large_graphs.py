"""What changes when a graph is large, with the thresholds lowered to a small one's size."""

import sys
from pathlib import Path

import pytest
import torch

import kgweave
from kgweave.kernels import products
from kgweave.scoring import scorer
from kgweave.tasks import audit
from kgweave.training import workspace


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's mappings")
def test_large_weights_stay_mapped_and_give_the_same_answers(weave, tmp_path, monkeypatch):
    wanted = weave.evaluate(relation_triples=0).mrr
    weave.save(tmp_path / "model")
    for module in (workspace, products):
        monkeypatch.setattr(module, "MAPPED_BYTES", 30_000)
    monkeypatch.setattr(products, "_PIECE_FLOATS", 1000)
    model = kgweave.load(tmp_path / "model")
    address = model.predictor.sources[0].model.entities.weight.data_ptr()
    lines = Path("/proc/self/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if f"{tmp_path}/model/weights" in line]
    assert any(int(start, 16) <= address < int(stop, 16) for start, stop in spans)
    assert model.evaluate(relation_triples=0).mrr == pytest.approx(wanted, abs=0.002)
    model.update([("P1", "knows", "P9")]).save(tmp_path / "model", overwrite=True)
    assert model.evaluate(relation_triples=0).mrr == pytest.approx(wanted, abs=0.002)


def test_a_product_in_pieces_is_the_whole_product(monkeypatch):
    monkeypatch.setattr(products, "MAPPED_BYTES", 1000)
    monkeypatch.setattr(products, "_PIECE_FLOATS", 50)
    left, right = torch.randn(3, 8), torch.randn(101, 8)
    torch.testing.assert_close(products.product(left, right), left @ right.T)


def test_samples_shrink_with_the_entities_but_not_to_nothing(weave, monkeypatch):
    sizes = []
    for usual in (1000, len(weave.data.entities) // 2, 1):
        monkeypatch.setattr(scorer, "_USUAL_ENTITIES", usual)
        sizes.append(scorer.sample_size(1000, weave.data))
    assert sizes == [1000, 500, 200]


def test_an_audit_that_cannot_score_every_fact_finds_planted_ones(folder, monkeypatch):
    planted = {("P1", "lives", "L2"), ("T3", "speaks", "P8"), ("C1", "citizen", "T9")}
    model = kgweave.train([*kgweave.read(folder).triples(), *planted], "complex", dim=32, epochs=20)
    scored, suspects = [], audit._suspects
    monkeypatch.setattr(audit, "_MOST_SCORES", 1)
    monkeypatch.setattr(audit, "_suspects", lambda *a: scored.append(len(a[2])) or suspects(*a))
    found = {(row.head, row.relation, row.tail) for row in model.audit(25)}
    assert scored == [75] * 5
    assert planted <= found
