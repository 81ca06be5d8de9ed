"""Figures 3, 4 and 5 of the TRA paper, from the tables of paper.py."""

import matplotlib.pyplot as plt
from matplotlib.ticker import PercentFormatter

MARKERS = "osD^vPX*<>phd+"
MAX_SEPARATE_COVERAGE = 0.97  # methods with a higher mean coverage are drawn as one line

plt.rcParams.update({"font.size": 8, "axes.titlesize": 8})


def draw_atlas(table):
    """Draw the risk by sample size and parameter value, for each scenario and method."""
    scenarios, methods = table.scenario.unique(), table.method.unique()
    figure, axes = plt.subplots(
        len(scenarios), len(methods), figsize=(12, 7), sharey=True, layout="constrained"
    )
    for scenario, row_axes in zip(scenarios, axes, strict=True):
        subset = table[table.scenario == scenario]
        for method, ax in zip(methods, row_axes, strict=True):
            risk = subset[subset.method == method].pivot(index="n", columns="value", values="risk")
            image = ax.imshow(risk, cmap="Reds", vmin=0, vmax=1, aspect="auto", origin="lower")
            ax.set_xticks(range(risk.shape[1]), [f"{value:g}" for value in risk], rotation=90)
            ax.set_yticks(range(len(risk)), risk.index)
            if scenario == scenarios[0]:
                ax.set_title(method)
        row_axes[0].set_ylabel(f"{scenario}\nrows, by {subset.parameter.iloc[0]}")
    figure.colorbar(
        image, ax=axes, label="risk: wrong arrows", format=PercentFormatter(1), aspect=50, pad=0.01
    )
    return figure


def draw_confounding(table):
    """Draw the coverage on confounded pairs, by parameter value and by sample size."""
    mean_coverage = table.groupby("method").coverage.mean()
    figure, axes = plt.subplots(2, 2, figsize=(9, 6), sharey=True, layout="constrained")
    scenarios = table.groupby("scenario", sort=False)
    for (scenario, subset), column_axes in zip(scenarios, axes.T, strict=True):
        for x_column, ax in zip(("value", "n"), column_axes, strict=True):
            coverage = subset.pivot_table("coverage", x_column, "method", sort=False)
            pooled = [name for name in coverage if mean_coverage[name] > MAX_SEPARATE_COVERAGE]
            ax.plot(coverage[pooled].mean(axis=1), color="0.6", lw=3, label=",\n".join(pooled))
            for method, marker in zip(coverage.columns.drop(pooled), MARKERS, strict=False):
                ax.plot(coverage[method], marker=marker, ms=4, lw=1, label=method)
            ax.set(xlabel="rows" if x_column == "n" else subset.parameter.iloc[0], xscale="log")
            ax.set_xticks(coverage.index, [f"{value:g}" for value in coverage.index], size=7)
            ax.minorticks_off()
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        column_axes[0].set_title(scenario)
    figure.supylabel("pairs that get an arrow; lower is better", size=8)
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", frameon=False)
    return figure


def draw_tuebingen(table):
    """Draw each method's coverage, its accuracy with a Wilson interval, and its risk."""
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.6), sharey=True, layout="constrained")
    titles = {"coverage": "coverage", "accuracy": "accuracy when decided", "risk": "risk"}
    for (metric, title), ax in zip(titles.items(), axes, strict=True):
        ax.barh(table.index, table[metric], color="0.7")
        ax.set(title=title, xlim=(0, 1))
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    axes[1].hlines(table.index, table.accuracy_low, table.accuracy_high, color="black")
    axes[0].invert_yaxis()
    return figure
