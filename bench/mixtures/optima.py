"""Compare the optima of `biasedsa fit` with scikit-learn's best of 50 starts.

usage: python bench/mixtures/optima.py BIASEDSA [SEEDS]

Prints a Markdown table of mean log-likelihoods, and exits with 1 if the default fit is ever more than
0.002 below. With SEEDS, each case shows our worst over that many seeds. Collapsed fits count on neither side.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_wine
from sklearn.mixture import GaussianMixture

Floats: TypeAlias = NDArray[np.float64]
STARTS, ALLOWED = 50, 0.002


def penguins() -> Floats:
    path = Path(__file__).parents[2] / "notebooks/data/penguins.csv"
    x = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(2, 3, 4, 5))
    return x[~np.isnan(x).any(axis=1)]


def collapsed(x: Floats, form: str, weights: Floats, covariances: Floats) -> bool:
    """Too few rows to define a component, or a variance below 10⁻⁵ of the data's in some direction."""
    n, d = x.shape
    needed = {"full": d + 1, "tied": 1}.get(form, 2)
    scale = np.full(d, np.sqrt(x.var(axis=0).mean())) if form == "spherical" else x.std(axis=0)
    thinnest = np.linalg.eigvalsh(covariances / np.outer(scale, scale)).min()
    return bool(n * weights.min() < needed - 0.5 or thinnest < 1e-5)


def matrices(fit: GaussianMixture, d: int) -> Floats:
    if fit.covariance_type in ("full", "tied"):
        return np.asarray(fit.covariances_)
    return np.array([variances * np.eye(d) for variances in fit.covariances_])


def theirs(x: Floats, k: int, form: str, scale: Floats) -> float:
    """The best of scikit-learn's starts on x / scale, each run to convergence, in the units of x."""
    z, best = x / scale, -np.inf
    for seed in range(STARTS):
        fit = GaussianMixture(k, covariance_type=form, tol=1e-7, max_iter=5000, random_state=seed).fit(z)
        if not collapsed(z, form, fit.weights_, matrices(fit, x.shape[1])):
            best = max(best, fit.score(z))
    return float(best - np.log(scale).sum())


def ours(command: str, path: Path, x: Floats, k: int, form: str, seed: int) -> float:
    arguments = [command, "fit", str(path), "-k", str(k), "--covariance", form, "--seed", str(seed), "--json"]
    fit = json.loads(subprocess.run(arguments, check=True, capture_output=True).stdout)
    if fit["collapsed"] or collapsed(x, form, np.array(fit["weights"]), np.array(fit["covariances"])):
        return -np.inf
    return float(fit["mean_loglik"])


def main(command: str, seeds: int) -> int:
    print("| data | covariance | K | biasedsa | scikit-learn | on standardized columns | lead |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, x in (("penguins", penguins()), ("wine", load_wine().data)):
            path = Path(folder, f"{name}.csv")
            np.savetxt(path, x, delimiter=",")
            for form in ("full", "diag", "tied", "spherical"):
                for k in (2, 3, 4):
                    raw = theirs(x, k, form, np.ones(x.shape[1]))
                    # A spherical model of standardized columns is another model.
                    scaled = raw if form == "spherical" else theirs(x, k, form, x.std(axis=0))
                    worst = min(ours(command, path, x, k, form, seed) for seed in range(seeds))
                    lead = worst - max(raw, scaled)
                    failures += lead < -ALLOWED
                    shown = "" if form == "spherical" else f"{scaled:.4f}"
                    print(f"| {name} | {form} | {k} | {worst:.4f} | {raw:.4f} | {shown} | {lead:z.4f} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) == 3 else 1))
