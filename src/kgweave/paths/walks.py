"""Scores for all entities from random walks, cheap enough to choose a shortlist with."""

import numpy as np
from numba import prange

from kgweave.graph.adjacency import Adjacency, span, stride
from kgweave.graph.directions import inverse
from kgweave.kernels.compiled import f32, inlined, parallel, serial

_FAINTEST = f32(2e-5)
_FAINTEST_FAR = f32(4e-6)
_LAST_STEP = 9
_TRAITS = 128
_SHARERS = 128
_VOTES = 32
_DOUBT = 3

_inverse = inlined(inverse)


@parallel
def nearness(graph: Adjacency, anchors: np.ndarray, direct: bool, out: np.ndarray) -> None:
    """Into (B, N): the log of how much of a three-step random walk reaches each entity.

    Arrivals at the first step count only if `direct`.
    """
    for i in prange(len(anchors)):
        out[i] = 0
        _spread(graph, anchors[i], direct, out[i])
        out[i, anchors[i]] = 0
        _to_logs(out[i], _FAINTEST)


@serial
def _spread(graph: Adjacency, anchor: int, direct: bool, row: np.ndarray) -> None:
    offsets, _, answers = graph
    first_share = f32(1) / f32(max(1, offsets[anchor + 1] - offsets[anchor]))
    for first in answers[offsets[anchor] : offsets[anchor + 1]]:
        row[first] += first_share * f32(direct)
        second_share = first_share / f32(offsets[first + 1] - offsets[first])
        if second_share < _FAINTEST:
            continue
        for second in answers[offsets[first] : offsets[first + 1]]:
            row[second] += second_share
            third_share = second_share / f32(offsets[second + 1] - offsets[second])
            if third_share >= _FAINTEST and second != anchor:
                for edge in range(offsets[second], offsets[second + 1]):
                    row[answers[edge]] += third_share


@parallel
def reach(graph: Adjacency, anchors: np.ndarray, out: np.ndarray) -> None:
    """Into (B, N): the log of how much of a random walk arrives in its fourth to ninth step.

    The walk ends where it returns to the anchor, or where its share of an edge gets too faint.
    """
    for i in prange(len(anchors)):
        out[i] = 0
        _wander(graph, anchors[i], out[i])
        _to_logs(out[i], _FAINTEST)


@serial
def _wander(graph: Adjacency, anchor: int, row: np.ndarray) -> None:
    offsets, _, answers = graph
    arriving = np.zeros(len(row), f32)
    places, shares = np.full(1, anchor, np.int32), np.ones(1, f32)
    reached = np.empty(len(row) + 1, np.int32)
    for step in range(1, _LAST_STEP + 1):
        count = 0
        for at, place in enumerate(places):
            share = shares[at] / f32(offsets[place + 1] - offsets[place])
            if share >= _FAINTEST_FAR and (place != anchor or step == 1):
                for edge in range(offsets[place], offsets[place + 1]):
                    reached[count] = answer = answers[edge]
                    count += arriving[answer] == 0
                    arriving[answer] += share
        places = reached[:count].copy()
        shares = arriving[places]
        for place in places:
            row[place] += arriving[place] * f32(step > 3 and place != anchor)
            arriving[place] = 0


@serial
def _to_logs(row: np.ndarray, unit: np.float32) -> None:
    for j in range(len(row)):
        if row[j]:
            row[j] = np.log(f32(1) + row[j] / unit)


@parallel
def votes(
    traits: Adjacency,
    facts: Adjacency,
    queries: np.ndarray,
    best: np.ndarray,
    summed: np.ndarray,
    alike: np.ndarray,
) -> None:
    """Into three (B, N): what entities like the anchor give as answers to the same relation.

    A trait is an edge of `traits`, such as (born in, Paris). Among those that share a trait and
    have answers in `facts`, the share that gives an answer is a rule's confidence. The arrays get
    the best confidence, the sum of their squares, and a vote by overall likeness, as logs.
    """
    for i in prange(len(queries)):
        best[i], summed[i], alike[i] = 0, 0, 0
        _vote(traits, facts, queries[i, 0], queries[i, 1], best[i], summed[i], alike[i])
        _to_logs(best[i], f32(0.02))
        _to_logs(summed[i], f32(0.002))
        _to_logs(alike[i], f32(0.002))


@serial
def _vote(
    traits: Adjacency,
    facts: Adjacency,
    anchor: int,
    relation: int,
    best: np.ndarray,
    summed: np.ndarray,
    alike: np.ndarray,
) -> None:
    tally = alike  # borrowed, and zero again after each trait
    named = np.empty(_SHARERS * _VOTES, np.int32)
    voters = np.empty(_TRAITS * _SHARERS, np.int64)
    voter_count = 0
    low, high = traits.offsets[anchor], traits.offsets[anchor + 1]
    for edge in range(low, high, stride(low, high, _TRAITS)):
        start, stop = span(traits, traits.answers[edge], _inverse(traits.relations[edge]))
        sharers = count = 0
        for place in range(start, stop, stride(start, stop, _SHARERS)):
            sharer = traits.answers[place]
            first, last = span(facts, sharer, relation)
            if sharer == anchor or first == last:
                continue
            sharers += 1
            voters[voter_count] = np.int64(sharer) << 32 | (stop - start)
            voter_count += 1
            step = stride(first, last, _VOTES)
            for given in range(first, last, step):
                named[count] = facts.answers[given]
                tally[named[count]] += 1
                count += 1
        for answer in named[:count]:
            share = tally[answer] / f32(sharers + _DOUBT)
            best[answer] = max(best[answer], share)
            summed[answer] += share * share
            tally[answer] = 0
    _vote_by_likeness(traits, facts, relation, voters[:voter_count], alike)


@serial
def _vote_by_likeness(
    traits: Adjacency, facts: Adjacency, relation: int, voters: np.ndarray, alike: np.ndarray
) -> None:
    """`voters` holds a sharer above the size of the shared trait, once for each such trait."""
    size = 1
    while size < 2 * len(voters):
        size *= 2
    who, likeness = np.full(size, -1, np.int64), np.zeros(size, f32)
    for entry in voters:
        voter = entry >> 32
        slot = (voter * 0x9E3779B1 >> 8) & (size - 1)
        while who[slot] != -1 and who[slot] != voter:
            slot = (slot + 1) & (size - 1)
        who[slot] = voter
        likeness[slot] += f32(1) / np.sqrt(f32(entry & 0xFFFFFFFF))
    total = f32(1e-3)
    for slot in range(size):
        if who[slot] != -1:
            degree = traits.offsets[who[slot] + 1] - traits.offsets[who[slot]]
            likeness[slot] = likeness[slot] * likeness[slot] / f32(degree + 4)
            total += likeness[slot]
    for slot in range(size):
        if who[slot] != -1:
            first, last = span(facts, who[slot], relation)
            for given in range(first, last, stride(first, last, _VOTES)):
                alike[facts.answers[given]] += likeness[slot] / total
