"""W1 to W3 as tuned Numba: fastmath, fixed sizes, no allocation a step, SFC64 with the ziggurat."""

import numpy as np
from instances import Floats, Ints
from numba import njit

REPLICATES, STEPS = 256, 100_000
SCALE, EPSILON, LAMBDA = 0.5, 0.01, 0.9  # γ_k = SCALE/√k

jit = njit(fastmath=True, error_model="numpy")


@jit
def online_em(rng: np.random.Generator, steps: int) -> float:
    total = 0.0
    for _ in range(REPLICATES):
        w0, w1, t0, t1, mean = 1 / 3, 1 / 3, -2 / 3, 0.0, 0.0
        for k in range(1, steps + 1):
            gamma, u = SCALE / np.sqrt(k), rng.random()
            y = rng.standard_normal() + 3.0 * (u > 0.7) - 3.0 * (u < 0.3)
            n0, n1, n2 = w0 + EPSILON, w1 + EPSILON, 1 - w0 - w1 + EPSILON
            q0, q1, q2 = (y - t0 / n0) ** 2, (y - t1 / n1) ** 2, (y - (mean - t0 - t1) / n2) ** 2
            least = min(q0, q1, q2)
            p0 = n0 * np.exp(0.5 * (least - q0))
            p1 = n1 * np.exp(0.5 * (least - q1))
            p2 = n2 * np.exp(0.5 * (least - q2))
            z = 1 / (p0 + p1 + p2)
            w0 += gamma * (p0 * z - w0)
            w1 += gamma * (p1 * z - w1)
            t0 += gamma * (p0 * z * y - t0)
            t1 += gamma * (p1 * z * y - t1)
            mean += gamma * (y - mean)
        total += t0 / (w0 + EPSILON)
    return total / REPLICATES


@njit(fastmath=True, error_model="numpy", inline="always")
def act(p: Floats, actions: int, u: float) -> int:
    """Draw an action from the logits p, and leave the policy minus its indicator in p."""
    top, z, cumulative, a = p[0], 0.0, 0.0, 0
    for b in range(1, actions):
        top = max(top, p[b])
    for b in range(actions):
        p[b] = np.exp(p[b] - top)
        z += p[b]
    for b in range(actions):
        p[b] /= z
        cumulative += p[b]
        a += cumulative < u
    a = min(a, actions - 1)
    p[a] -= 1
    return a


@jit
def policy_gradient(
    rng: np.random.Generator, steps: int, x: Floats, threshold: Floats, keep: Ints, other: Ints, reward: Floats
) -> float:
    total, p = 0.0, np.empty(4)
    for _ in range(REPLICATES):
        eta, trace, s = np.zeros(8), np.zeros(8), 0
        for k in range(1, steps + 1):
            for b in range(4):
                t = 0.0
                for j in range(8):
                    t += x[s, b, j] * eta[j]
                p[b] = t
            pair = s * 4 + act(p, 4, rng.random())
            step = SCALE / np.sqrt(k) * reward[pair]
            for j in range(8):
                t = LAMBDA * trace[j]
                for b in range(4):
                    t -= p[b] * x[s, b, j]
                trace[j] = t
                eta[j] += step * t
            total += reward[pair]
            v = rng.random() * 20
            i = int(v)
            s = keep[pair, i] if v - i < threshold[pair, i] else other[pair, i]
    return total / REPLICATES / steps


@jit
def tabular(rng: np.random.Generator, steps: int, threshold: Floats, keep: Ints, other: Ints, reward: Floats) -> float:
    """One replicate, with the textbook dense trace."""
    total, p, eta, trace, s = 0.0, np.empty(6), np.zeros(3000), np.zeros(3000), 0
    for k in range(1, steps + 1):
        for b in range(6):
            p[b] = eta[s * 6 + b]
        pair = s * 6 + act(p, 6, rng.random())
        for b in range(6):
            trace[s * 6 + b] -= p[b]
        step = SCALE / np.sqrt(k) * reward[pair]
        for j in range(3000):
            eta[j] += step * trace[j]
            trace[j] *= LAMBDA
        total += reward[pair]
        v = rng.random() * 10
        i = int(v)
        s = keep[pair, i] if v - i < threshold[pair, i] else other[pair, i]
    return total / steps


@jit
def linear(rng: np.random.Generator, steps: int, a: Floats, b: Floats) -> float:
    total, h = 0.0, np.empty(10)
    for _ in range(REPLICATES):
        eta = np.zeros(10)
        for k in range(1, steps + 1):
            gamma = SCALE / np.sqrt(k)
            for i in range(10):
                t = rng.standard_normal() - b[i]
                for j in range(10):
                    t += a[i, j] * eta[j]
                h[i] = t
            for i in range(10):
                eta[i] -= gamma * h[i]
        total += eta[0]
    return total / REPLICATES
