"""Random instances of the workloads. The Go benchmarks draw theirs from the same laws."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class MDP(NamedTuple):
    """Rewards, and Walker's alias table of next states, for each state-action pair."""

    threshold: Floats
    keep: Ints
    other: Ints
    reward: Floats


def alias_table(p: Floats) -> tuple[Floats, Ints]:
    threshold, other = p * len(p), np.arange(len(p))
    small = [i for i in range(len(p)) if threshold[i] < 1]
    large = [i for i in range(len(p)) if threshold[i] >= 1]
    while small and large:
        i, j = small.pop(), large.pop()
        other[i] = j
        threshold[j] -= 1 - threshold[i]
        (small if threshold[j] < 1 else large).append(j)
    threshold[small + large] = 1
    return threshold, other


def random_mdp(rng: np.random.Generator, states: int, actions: int, branching: int) -> MDP:
    pairs = states * actions
    keep = np.array([rng.choice(states, branching, replace=False) for _ in range(pairs)])
    tables = [alias_table(rng.dirichlet(np.ones(branching))) for _ in range(pairs)]
    other = np.take_along_axis(keep, np.array([slots for _, slots in tables]), axis=1)
    return MDP(np.array([threshold for threshold, _ in tables]), keep, other, rng.random(pairs))


def write_mixture(stem: Path, seed: int) -> None:
    """Write 10⁶ training and 10⁵ held-out rows of 8 overlapping normals in 8 dimensions."""
    rng, train, rows, d, k = np.random.default_rng(seed), 10**6, 11 * 10**5, 8, 8
    weights, means = rng.dirichlet(np.full(k, 5.0)), 1.1 * rng.standard_normal((k, d))
    roots = [np.linalg.qr(rng.standard_normal((d, d)))[0] * rng.uniform(0.5, 1.5, d) for _ in range(k)]
    labels, x = rng.choice(k, rows, p=weights), rng.standard_normal((rows, d))
    for j in range(k):
        x[labels == j] = x[labels == j] @ roots[j].T + means[j]
    x[:train].astype("<f8").tofile(stem.with_suffix(".train"))
    x[train:].astype("<f8").tofile(stem.with_suffix(".test"))
