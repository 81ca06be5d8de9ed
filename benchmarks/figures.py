"""Regenerate the figures of the manual.

usage: python benchmarks/figures.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
from statsmodels.datasets import anes96

import causaldir as cd

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "vignettes/figures"
NODE_NAMES = {"educ": "education", "selfLR": "ideology", "PID": "party"}
DRAWN_GRAPH = """dag {
    age -> {education income ideology}
    education -> {income ideology party}
    {income ideology} -> party -> vote
}"""


def main():
    voters = anes96.load_pandas().data
    results = {
        "pair": cd.orient(cd.simulate("heteroscedastic", 400, seed=1, growth=1), "y ~ x"),
        "tra": cd.tra(cd.simulate("cubic", 400, seed=1, noise=0.1), "y ~ x", seed=1),
        "matrix": cd.orient_pairs(voters, ["age", "educ", "income", "TVnews"]),
        "effect": cd.estimate_effect(voters, "income ~ age"),
        "graph": cd.validate_graph(voters.rename(columns=NODE_NAMES), DRAWN_GRAPH),
        "discovered": cd.discover_graph(
            voters[["age", "educ", "income", "TVnews", "selfLR", "PID", "vote"]],
            tiers=[["age"], ["educ"], ["income", "TVnews", "selfLR", "PID"], ["vote"]],
            forbidden=[("PID", "income")],
        ),
    }
    for name, result in results.items():
        cd.plot(result).savefig(OUTPUT_DIRECTORY / f"{name}.png", dpi=100)

    figure, (left_ax, right_ax) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    cd.plot(cd.compare(voters, "income ~ age", seed=1), ax=left_ax)
    screen = cd.orient_pairs(voters, tiers=[["age"], ["educ"], ["income", "TVnews"]])
    cd.plot(screen, arrows=True, ax=right_ax)
    figure.savefig(OUTPUT_DIRECTORY / "panels.png", dpi=100)


if __name__ == "__main__":
    main()
