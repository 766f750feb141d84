"""Writes scipy_reference.json: what SciPy and statsmodels make of some fixed cases.

The report's statistics are tested against that file. To write it again:
pip install scipy statsmodels && python tests/scipy_reference.py
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.stats.multitest import multipletests  # type: ignore

Array = NDArray[np.float64]
ROWS = 300


def auc(labels: Array, scores: Array) -> float:
    positives, negatives = scores[labels == 1], scores[labels == 0]
    wins = stats.mannwhitneyu(positives, negatives, method="asymptotic").statistic
    return float(wins / (len(positives) * len(negatives)))


def log_loss(labels: Array, scores: Array) -> float:
    return float(np.mean(np.logaddexp(0, scores) - labels * scores))


def rig(labels: Array, scores: Array) -> float:
    return float(1 - log_loss(labels, scores) / stats.bernoulli(labels.mean()).entropy())


METRICS: dict[str, Callable[[Array, Array], float]] = {
    "rmse": lambda labels, scores: float(np.sqrt(np.mean((scores - labels) ** 2))),
    "mae": lambda labels, scores: float(np.mean(np.abs(scores - labels))),
    "logloss": log_loss,
    "rig": rig,
    "auc": auc,
}


def bootstrap_error(metric: Callable[[Array, Array], float], rows: tuple[Array, Array, Array]) -> float:
    def difference(labels: Array, first: Array, second: Array) -> float:
        return metric(labels, first) - metric(labels, second)

    result = stats.bootstrap(
        rows, difference, paired=True, vectorized=False, n_resamples=5000, method="basic", rng=1
    )
    return float(result.standard_error)


def delong_error(labels: Array, first: Array, second: Array) -> float:
    """From the definition, over every pair of a positive and a negative row."""

    def wins(scores: Array) -> Array:
        return np.asarray(np.heaviside(scores[labels == 1, None] - scores[None, labels == 0], 0.5))

    difference = wins(first) - wins(second)
    return float(np.hypot(stats.sem(difference.mean(axis=0)), stats.sem(difference.mean(axis=1))))


def main() -> None:
    random = np.random.default_rng(1)
    labels = (random.random(ROWS) < 0.4).astype(np.float64)
    shared = random.normal(size=ROWS)
    # Eighths are exact in every float type, and give tied scores.
    first, second = (
        np.round(8 * (gain * labels + shared + random.normal(0, 0.5, ROWS))) / 8 for gain in (1.5, 1.2)
    )
    seeds = [
        ([0.3115, 0.3121, 0.3108], [0.3135, 0.3129, 0.3160, 0.3141, 0.3122]),
        ([0.9842, 0.9845], [0.9839, 0.9851]),
        ([0.58, 0.581, 0.579], [0.31, 0.312, 0.309]),
    ]
    p_values = [0.04, 0.001, 0.03, 0.012, 0.6, 0.03]
    reference = {
        "welch": [
            {"a": a, "b": b, "deviation": stats.tstd(a), "p": stats.ttest_ind(a, b, equal_var=False).pvalue}
            for a, b in seeds
        ],
        "holm": [p_values, multipletests(p_values, method="holm")[1].tolist()],
        "bootstrap": {
            name: bootstrap_error(metric, (labels, first, second)) for name, metric in METRICS.items()
        },
        "delong": delong_error(labels, first, second),
        "rows": [labels.tolist(), first.tolist(), second.tolist()],
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in reference.items())
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
