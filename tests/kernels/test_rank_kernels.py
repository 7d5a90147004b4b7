import numpy as np
import pytest
import torch
from scipy.stats import rankdata

from kgweave.kernels.ranks import best, plain_rivals_ahead, rivals_ahead

WIDTHS = [1, 5, 64, 65, 333]


@pytest.fixture(params=[rivals_ahead, plain_rivals_ahead])
def filtered_ranks(request):
    def ranks(scores, rows, answers, *true):
        scores = torch.from_numpy(scores)
        return 1 + request.param(scores, rows, scores[rows, answers], *true).numpy()

    return ranks


def tied_scores(rng, width):
    """Rows with many ties, both infinities and both zeros; then rows with no ties."""
    values = np.array([-np.inf, -2.5, -1e-30, -0.0, 0.0, 1e-30, 1.0, 7.0, np.inf])
    rows = [rng.choice(values, (3, width)), rng.normal(size=(2, width)), -rng.random((1, width))]
    return np.concatenate(rows).astype(np.float32)


@pytest.mark.parametrize("width", WIDTHS)
def test_filtered_ranks_are_mean_ranks_among_the_rivals(filtered_ranks, width):
    rng = np.random.default_rng(width)
    scores = tied_scores(rng, width)
    true = rng.random(scores.shape) < 0.2
    true[:, 0] = True
    rows, answers = map(np.ascontiguousarray, np.nonzero(true))
    starts = np.append(0, true.sum(1).cumsum())
    expected = [
        rankdata(-np.append(scores[row, answer], scores[row, ~true[row]]))[0]
        for row, answer in zip(rows, answers, strict=True)
    ]
    assert filtered_ranks(scores, rows, answers, starts, answers).tolist() == expected


@pytest.mark.parametrize("column", [0, 3, 99])
def test_a_nan_anywhere_spoils_its_row_alone(filtered_ranks, column):
    scores = np.zeros((2, 100), np.float32)
    scores[0, column] = np.nan
    answers = np.array([3, 3])
    ranks = filtered_ranks(scores, np.arange(2), answers, np.arange(3), answers)
    np.testing.assert_equal(ranks, [np.nan, 50.5])


@pytest.mark.parametrize("width", WIDTHS)
def test_best_agrees_with_sorting_and_extends_shorter_lists(width):
    scores = tied_scores(np.random.default_rng(width), width)
    whole = best(scores, width)
    np.testing.assert_equal(np.sort(whole), np.broadcast_to(np.arange(width), scores.shape))
    np.testing.assert_equal(np.take_along_axis(scores, whole, 1), np.sort(scores)[:, ::-1])
    for count in {1, min(10, width), (width + 1) // 2}:
        np.testing.assert_equal(best(scores, count), whole[:, :count])


def test_ties_follow_the_seed_and_not_the_row_or_the_numbering():
    scores = np.zeros((2, 200), np.float32)
    first, second = best(scores, 20, seed=1).tolist()
    assert first == second == best(scores[:1], 20, seed=1)[0].tolist()
    assert first != best(scores, 20, seed=2)[0].tolist()
    assert first not in (sorted(first), sorted(first, reverse=True))
