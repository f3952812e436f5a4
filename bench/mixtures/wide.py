"""Time the default fit of wide tables side by side with scikit-learn's default.

usage: python bench/mixtures/wide.py [ROUNDS]

Each table has 20,000 rows in 3 groups with correlated columns. Both sides fit the same rows from memory,
on one thread, in turn, and the best CPU time of each is printed in a Markdown table. The time of the whole
`biasedsa fit` command, which also parses a CSV file and scores the fit, stands beside them.
It exits with 1 if our fit is ever slower, or ends more than 0.001 nats a row lower.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

ROWS, GROUPS = 20_000, 3
ROOT = Path(__file__).parents[2]
ONE_THREAD = os.environ | {"GOMAXPROCS": "1"}


def draw(d: int) -> NDArray[np.float64]:
    rng = np.random.default_rng(d)
    labels, x = rng.integers(GROUPS, size=ROWS), rng.standard_normal((ROWS, d))
    for k in range(GROUPS):
        root = np.linalg.qr(rng.standard_normal((d, d)))[0] * rng.uniform(0.5, 1.5, d)
        x[labels == k] = x[labels == k] @ root.T + rng.standard_normal(d)
    return x.round(6)


def theirs(x: NDArray[np.float64], form: str) -> tuple[float, float]:
    with threadpool_limits(1):
        start = time.process_time()
        fit = GaussianMixture(GROUPS, covariance_type=form, random_state=0).fit(x)
        return time.process_time() - start, fit.score(x)


def child(arguments: list[str | Path], environment: dict[str, str]) -> tuple[float, str]:
    """The CPU time of a program, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def ours(folder: Path, table: Path, form: str) -> tuple[float, float, float]:
    """The times of emgmm.Fit and of the command, and the mean log-likelihood."""
    _, output = child([folder / "fittime", table, str(GROUPS), form], ONE_THREAD)
    flags = ["-k", str(GROUPS), "--covariance", form, "--json"]
    whole, report = child([folder / "biasedsa", "fit", table, *flags], ONE_THREAD)
    return float(output), whole, json.loads(report)["mean_loglik"]


def main(rounds: int) -> int:
    print("| Columns | Covariance | `emgmm.Fit` | `biasedsa fit` | scikit-learn | Speed-up | Lead in nats a row |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = ["./cmd/biasedsa", "./bench/mixtures/fittime"]
        subprocess.run(["go", "build", "-o", folder, *programs], check=True, cwd=ROOT)
        for d in (50, 100, 200):
            x, table = draw(d), folder / "table.csv"
            np.savetxt(table, x, delimiter=",", fmt="%.6f")
            for form in ("full", "tied"):
                runs = np.array([(*ours(folder, table, form), *theirs(x, form)) for _ in range(rounds)])
                fit, whole, score, peer, peer_score = runs.min(axis=0)
                failures += fit > peer or score < peer_score - 0.001
                times = f"{fit:.3f} s | {whole:.3f} s | {peer:.3f} s | {peer / fit:.1f}×"
                print(f"| {d} | {form} | {times} | {score - peer_score:z.4f} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        sys.exit(__doc__)
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) == 2 else 3))
