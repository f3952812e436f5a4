"""Run each Go benchmark and its peer in turn, and print the best time of each side."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numba
import numba_peers as peers
import numpy as np
import sklearn
from instances import random_mdp, write_mixture
from sklearn.mixture import GaussianMixture

Metrics = dict[str, float]  # by unit, as Go prints them


class Workload(NamedTuple):
    package: str
    unit: str
    peer: Callable[[], Metrics] | None


def go_benchmark(name: str, package: str, cores: int, data: Path) -> Metrics:
    command = ["go", "test", package, "-run=^$", f"-bench=^Benchmark{name}$", f"-cpu={cores}"]
    environment = os.environ | {"BIASEDSA_BENCH_DATA": str(data), "GOMAXPROCS": str(cores)}
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout
    fields = next(line for line in output.splitlines() if "ns/op" in line).split()[2:]
    metrics = {unit: float(value) for value, unit in zip(fields[::2], fields[1::2], strict=True)}
    return metrics | {"s/fit": metrics["ns/op"] / 1e9}


def time_numba(kernel: Callable[..., float], replicates: int, *instance: object) -> Metrics:
    rng = np.random.Generator(np.random.SFC64(1))
    kernel(rng, 10, *instance)  # compiles
    start = time.perf_counter()
    kernel(rng, peers.STEPS, *instance)
    return {"ns/step": (time.perf_counter() - start) * 1e9 / (peers.STEPS * replicates)}


def time_scikit_learn(stem: Path) -> Metrics:
    train, test = (np.fromfile(stem.with_suffix(part), "<f8").reshape(-1, 8) for part in (".train", ".test"))
    start = time.perf_counter()
    fit = GaussianMixture(8, random_state=0).fit(train)
    return {"s/fit": time.perf_counter() - start, "heldout-loglik": fit.score(test)}


def workloads(data: Path) -> dict[str, Workload]:
    rng, many = np.random.default_rng(0), peers.REPLICATES
    small, features, large = random_mdp(rng, 20, 4, 20), rng.standard_normal((20, 4, 8)), random_mdp(rng, 500, 6, 10)
    a, b = np.eye(10) + 0.1 * rng.standard_normal((10, 10)), rng.standard_normal(10)
    linear = partial(time_numba, peers.linear, many, a, b)
    return {
        "W1": Workload("./pkg/emgmm", "ns/step", partial(time_numba, peers.online_em, many)),
        "W2": Workload("./pkg/pg", "ns/step", partial(time_numba, peers.policy_gradient, many, features, *small)),
        "W2t": Workload("./pkg/pg", "ns/step", partial(time_numba, peers.tabular, 1, *large)),
        "W3": Workload("./pkg/sa", "ns/step", linear),
        "ScalarW3": Workload("./pkg/sa", "ns/step", linear),
        "W4": Workload("./pkg/emgmm", "s/fit", partial(time_scikit_learn, data / "gmm0")),
        "EmptyDrift": Workload("./pkg/sa", "ns/step", None),
    }


def compare(name: str, workload: Workload, rounds: int, data: Path) -> str:
    sides = [partial(go_benchmark, name, workload.package, cores, data) for cores in (1, 2)]
    runs = [[side() for side in (*sides, workload.peer) if side] for _ in range(rounds)]
    best = [min(side, key=lambda metrics: metrics[workload.unit]) for side in zip(*runs, strict=True)]
    one, two, *peer = (metrics[workload.unit] for metrics in best)
    against = f"{peer[0]:9.4g}{peer[0] / one:8.2f}×" if peer else " " * 18
    row = f"{name:11}{workload.unit:8}{one:9.4g}{against}{one / two:11.2f}×"
    if "heldout-loglik" in best[0]:
        row += f"   held-out log-likelihood {best[0]['heldout-loglik']:.4f}, peer {best[2]['heldout-loglik']:.4f}"
    return row


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        known = workloads(data)
        parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
        parser.add_argument("--rounds", type=int, default=3)
        parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(known))
        arguments = parser.parse_args()
        if arguments.rounds < 1 or not set(arguments.names) <= set(known):
            parser.error(f"--rounds must be positive, and workloads among {', '.join(known)}")
        write_mixture(data / "gmm0", seed=0)
        print(f"NumPy {np.__version__}, Numba {numba.__version__}, scikit-learn {sklearn.__version__}")
        print(f"{'workload':11}{'unit':8}{'biasedsa':>9}{'peer':>9}{'ratio':>9}{'two cores':>12}")
        for name in arguments.names or known:
            print(compare(name, known[name], arguments.rounds, data), flush=True)


if __name__ == "__main__":
    main()
