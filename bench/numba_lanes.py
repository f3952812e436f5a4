"""W1 to W3 in Numba with the replicates innermost, so that LLVM vectorizes, and W2t with a lazy trace.

With own=False the random numbers are Numba's, as a keen user would leave them. With own=True they come from
a vectorized generator like ours, which takes a hundred lines more.
"""

import numpy as np
from instances import Floats, Ints
from numba_math import Streams, exp, fill_normals, fill_uniform, jit
from numba_peers import EPSILON, LAMBDA, REPLICATES, SCALE, act


@jit
def new_streams(rng: np.random.Generator, width: int) -> Streams:
    return rng.integers(1, 2**63, (4, width)).astype(np.uint64)


@jit
def uniforms(rng: np.random.Generator, streams: Streams, own: bool, out: Floats) -> None:
    if own:
        fill_uniform(streams, out)
    else:
        for r in range(len(out)):
            out[r] = rng.random()


@jit
def normals(rng: np.random.Generator, streams: Streams, own: bool, x: Floats, y: Floats) -> None:
    if own:
        fill_normals(streams, x, y)
    else:
        for r in range(len(x)):
            x[r], y[r] = rng.standard_normal(), rng.standard_normal()


@jit
def online_em(rng: np.random.Generator, steps: int, own: bool) -> float:
    n = REPLICATES
    w0, w1, t0, t1, mean = np.full(n, 1 / 3), np.full(n, 1 / 3), np.full(n, -2 / 3), np.zeros(n), np.zeros(n)
    streams, u, noise = new_streams(rng, n), np.empty(n), np.empty((2, n))
    for k in range(1, steps + 1):
        gamma = SCALE / np.sqrt(k)
        uniforms(rng, streams, own, u)
        if k % 2 == 1:
            normals(rng, streams, own, noise[1], noise[0])
        normal = noise[k % 2]
        for r in range(n):
            y = normal[r] + (3.0 if u[r] > 0.7 else -3.0 if u[r] < 0.3 else 0.0)
            a0, a1, b0, b1, c = w0[r], w1[r], t0[r], t1[r], mean[r]
            n0, n1, n2 = a0 + EPSILON, a1 + EPSILON, 1 - a0 - a1 + EPSILON
            q0, q1, q2 = (y - b0 / n0) ** 2, (y - b1 / n1) ** 2, (y - (c - b0 - b1) / n2) ** 2
            least = min(q0, q1, q2)
            p0, p1, p2 = n0 * exp(0.5 * (least - q0)), n1 * exp(0.5 * (least - q1)), n2 * exp(0.5 * (least - q2))
            z = 1 / (p0 + p1 + p2)
            w0[r], w1[r] = a0 + gamma * (p0 * z - a0), a1 + gamma * (p1 * z - a1)
            t0[r], t1[r] = b0 + gamma * (p0 * z * y - b0), b1 + gamma * (p1 * z * y - b1)
            mean[r] = c + gamma * (y - c)
    return (t0 / (w0 + EPSILON)).mean()


@jit
def policy_gradient(
    rng: np.random.Generator,
    steps: int,
    own: bool,
    x: Floats,
    threshold: Floats,
    keep: Ints,
    other: Ints,
    reward: Floats,
) -> float:
    """Each replicate's 8 features fill whole registers, so only the softmax runs across replicates."""
    n, total = 64, 0.0  # so many stay in the first-level cache
    contrasts = np.ascontiguousarray(x[:, 1:] - x[:, :1]).reshape(-1)
    streams, u, v, p = new_streams(rng, n), np.empty(n), np.empty(n), np.empty((4, n))
    p1, p2, p3, action = p[1], p[2], p[3], p[0]
    for _ in range(REPLICATES // n):
        eta, trace, state = np.zeros(8 * n), np.zeros(8 * n), np.zeros(n, np.uint64)
        for k in range(1, steps + 1):
            gamma = SCALE / np.sqrt(k)
            uniforms(rng, streams, own, u)
            uniforms(rng, streams, own, v)
            for r in range(n):
                at, t1, t2, t3 = state[r] * np.uint64(24), 0.0, 0.0, 0.0
                for j in range(8):
                    e, i = eta[np.uint64(8 * r + j)], at + np.uint64(j)
                    t1 += contrasts[i] * e
                    t2 += contrasts[i + np.uint64(8)] * e
                    t3 += contrasts[i + np.uint64(16)] * e
                p1[r], p2[r], p3[r] = t1, t2, t3
            for r in range(n):
                top = max(0.0, p1[r], p2[r], p3[r])
                e0, e1, e2, e3 = exp(-top), exp(p1[r] - top), exp(p2[r] - top), exp(p3[r] - top)
                z = 1 / (e0 + e1 + e2 + e3)
                a1 = 1.0 if e0 * z < u[r] else 0.0
                a2 = 1.0 if (e0 + e1) * z < u[r] else 0.0
                a3 = 1.0 if (e0 + e1 + e2) * z < u[r] else 0.0
                action[r], p1[r], p2[r], p3[r] = a1 + a2 + a3, a1 - a2 - e1 * z, a2 - a3 - e2 * z, a3 - e3 * z
            for r in range(n):
                at, pair = state[r] * np.uint64(24), state[r] * np.uint64(4) + np.uint64(np.int64(action[r]))
                step, t1, t2, t3 = gamma * reward[pair], p1[r], p2[r], p3[r]
                for j in range(8):
                    i, here = at + np.uint64(j), np.uint64(8 * r + j)
                    t = LAMBDA * trace[here] + t1 * contrasts[i]
                    t += t2 * contrasts[i + np.uint64(8)] + t3 * contrasts[i + np.uint64(16)]
                    trace[here] = t
                    eta[here] += step * t
                total += reward[pair]
                point = v[r] * 20
                slot = np.uint64(np.int64(point))
                stays = point - np.int64(point) < threshold[pair, slot]
                state[r] = other[pair, slot] + stays * (keep[pair, slot] - other[pair, slot])
    return total / REPLICATES / steps


@jit
def tabular(rng: np.random.Generator, steps: int, threshold: Floats, keep: Ints, other: Ints, reward: Floats) -> float:
    """One replicate. The trace is decay·z and η is w + push·z, so a step touches one row."""
    total, p, w, z, s = 0.0, np.empty(6), np.zeros(3000), np.zeros(3000), 0
    decay, push, touched, count = 1.0, 0.0, np.empty(64 * 7, np.int64), 0
    age = np.full(500, -1)  # in epochs of 64 steps, after six of which a trace is below 10⁻¹⁷
    for k in range(1, steps + 1):
        decay *= LAMBDA
        for b in range(6):
            p[b] = w[s * 6 + b] + push * z[s * 6 + b]
        pair = s * 6 + act(p, 6, rng.random())
        for b in range(6):
            z[s * 6 + b] -= p[b] / decay
            w[s * 6 + b] += push * p[b] / decay
        if age[s] < 0:
            touched[count], count = s, count + 1
        age[s] = 0
        push += SCALE / np.sqrt(k) * reward[pair] * decay
        total += reward[pair]
        v = rng.random() * 10
        i = int(v)
        s = other[pair, i] + (v - i < threshold[pair, i]) * (keep[pair, i] - other[pair, i])
        if k % 64 == 0 or k == steps:
            live = 0
            for row in touched[:count]:
                age[row] = age[row] + 1 if age[row] < 5 else -1
                fade = decay if age[row] >= 0 else 0.0
                for j in range(row * 6, row * 6 + 6):
                    w[j] += push * z[j]
                    z[j] *= fade
                touched[live] = row
                live += age[row] >= 0
            decay, push, count = 1.0, 0.0, live
    return total / steps


@jit
def linear(rng: np.random.Generator, steps: int, own: bool, a: Floats, b: Floats) -> float:
    n, total = 128, 0.0
    streams, h = new_streams(rng, n), np.empty((10, n))
    for _ in range(REPLICATES // n):
        eta = np.zeros((10, n))
        for k in range(1, steps + 1):
            gamma = SCALE / np.sqrt(k)
            for i in range(0, 10, 2):
                normals(rng, streams, own, h[i], h[i + 1])
            for i in range(10):
                row, weights = h[i], a[i]
                for r in range(n):
                    t = row[r] - b[i]
                    for j in range(10):
                        t += weights[j] * eta[j, r]
                    row[r] = t
            for i in range(10):
                for r in range(n):
                    eta[i, r] -= gamma * h[i, r]
        total += eta[0].sum()
    return total / REPLICATES
