"""Training of the combined method's boosted ensembles, and their export as arrays."""

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from causaldir.methods.combined.model import OUTPUT_NAMES, Forest

COMMON_PARAMETERS = {"max_bin": 63, "verbose": -1, "deterministic": True, "force_col_wise": True}
# The real pairs are few and their labels noisy, so their trees split at random thresholds.
REAL_PARAMETERS = {
    "rounds": 360,
    "learning_rate": 0.06,
    "num_leaves": 36,
    "feature_fraction": 0.08,
    "min_data_in_leaf": 60,
    "lambda_l2": 30,
    "extra_trees": True,
}
SMALL_REAL_PARAMETERS = REAL_PARAMETERS | {
    "rounds": 300,
    "learning_rate": 0.08,
    "num_leaves": 16,
    "feature_fraction": 0.12,
    "min_data_in_leaf": 150,
}
SIMULATED_PARAMETERS = {
    "rounds": 500,
    "learning_rate": 0.1,
    "num_leaves": 40,
    "feature_fraction": 0.12,
    "min_data_in_leaf": 60,
    "lambda_l2": 10,
}
DOMAIN_PARAMETERS = {
    "rounds": 400,
    "learning_rate": 0.12,
    "num_leaves": 48,
    "feature_fraction": 0.1,
    "min_data_in_leaf": 80,
    "lambda_l2": 30,
}
# The weight of each form of a real pair. A simulated pair has weight 1.
FORM_WEIGHTS = {
    "original": 1.2,
    "re-recorded": 0.8,
    "ranked": 0.2,
    "subsample": 0.5,
    "all rows": 0.5,
}
# Time and design pairs teach that a grid is the cause, which misleads on open questions.
DESIGN_WEIGHT, SMALL_ENSEMBLE_DESIGN_WEIGHT = 0.4, 0.8
# The penalty on the squared distance of a pair's logits from those of its re-recorded copies.
DIRECTION_PENALTY, DOMAIN_PENALTY = 0.15, 0.03
# The features that change when a column with many values is rounded or recorded more finely. One
# of the ensembles for real data omits them, which trades some precision for stability.
PRECISION_FEATURES = """log_distinct share_distinct share_single largest_tie_to_mean end_tie_to_mean
    mode_off_centre count_steps count_bends crowding on_grid grid_filled steps_in_deviation
    steps_to_end dispersion gap_spread gap_changes equal_gaps ties_to_gaps igci_gaussian
    igci_uniform""".split()
# The ensembles for real data also train on some simulated pairs, with this relative total weight.
_SIMULATED_STRIDE, _SIMULATED_WEIGHT = 16, 0.006
# No labelled pair has arbitrary group numbers, so the simulated ones stand in with this weight.
_NUMBERED_GROUPS_WEIGHT = 0.25
_REAL_WEIGHT_AMONG_SIMULATED = 0.5


def compute_weights(table, design_weight=DESIGN_WEIGHT):
    """Compute the weight of each row of `table`."""
    form_weights = table.form.map(FORM_WEIGHTS) * np.where(table.is_open, 1, design_weight)
    return np.where(table.is_real, table.weight * form_weights, 1)


def train_forest(table, feature_names) -> Forest:
    """Train three ensembles for real data, one for simulated data, and a classifier of the two."""
    is_stable = np.float32([name.split(".")[1] not in PRECISION_FEATURES for name in feature_names])
    stable_table = table.assign(features=[matrix * is_stable for matrix in table.features])
    small_settings = SMALL_REAL_PARAMETERS, SMALL_ENSEMBLE_DESIGN_WEIGHT
    boosters = [
        (train_real_ensemble(table, *small_settings), "real direction"),
        (train_real_ensemble(table), "real direction"),
        (train_real_ensemble(stable_table), "real direction"),
        (train_simulated_ensemble(table), "simulated direction"),
        (train_domain_classifier(table), "domain"),
    ]
    return _export_forest(boosters, feature_names)


def train_real_ensemble(table, parameters=REAL_PARAMETERS, design_weight=DESIGN_WEIGHT):
    """Train on the real pairs, and on a few simulated ones."""
    is_sampled = np.arange(len(table)) % _SIMULATED_STRIDE == 0
    table = table[table.is_real | is_sampled | (table.form == "numbered groups")]
    weights = compute_weights(table, design_weight)
    weights[~table.is_real] = _SIMULATED_WEIGHT * weights.sum() / (~table.is_real).sum()
    weights[table.form == "numbered groups"] = _NUMBERED_GROUPS_WEIGHT
    return _train_direction_model(table, weights, parameters)


def train_simulated_ensemble(table):
    """Train on the simulated pairs, and with less weight on the real ones."""
    table = table[table.form != "subsample"]
    weights = compute_weights(table) * np.where(table.is_real, _REAL_WEIGHT_AMONG_SIMULATED, 1)
    return _train_direction_model(table, weights, SIMULATED_PARAMETERS)


def train_domain_classifier(table):
    """Train the log odds that a pair is real, with prior odds of 2."""
    is_real, weights = table.is_real.to_numpy(), compute_weights(table)
    weights[is_real] *= 2 * weights[~is_real].sum() / weights[is_real].sum()
    compute_penalty = _make_consistency_penalty(table, DOMAIN_PENALTY)

    def compute_derivatives(outputs, _):
        logits = outputs.reshape(2, -1).mean(axis=0)
        probabilities = expit(logits)
        penalty_gradients, penalty_hessians = compute_penalty(logits)
        gradients = probabilities - is_real + penalty_gradients
        hessians = probabilities * (1 - probabilities) + 2 * penalty_hessians
        return np.tile(gradients * weights, 2), np.tile(hessians * weights, 2)

    return _train_booster(table, DOMAIN_PARAMETERS | {"objective": compute_derivatives})


def _train_booster(table, parameters):
    """Train LightGBM on both orientations of every pair. The objective holds the labels."""
    features = np.vstack(np.stack(table.features, axis=1))
    parameters = COMMON_PARAMETERS | parameters
    round_count = parameters.pop("rounds")
    dataset = lightgbm.Dataset(features, np.zeros(len(features)))
    return lightgbm.train(parameters, dataset, round_count)


def _make_consistency_penalty(table, penalty):
    """Make the function that gives the penalty's gradient and Hessian at the logit of each row."""
    is_linked = table.form.isin(["original", "re-recorded"])
    groups, _ = pd.factorize(np.where(is_linked, table.pair, -1 - np.arange(len(table))))
    sizes = np.bincount(groups)
    hessians = penalty * (sizes[groups] > 1) / 2

    def compute_penalty(logits):
        means = np.bincount(groups, logits) / sizes
        return penalty * (logits - means[groups]), hessians

    return compute_penalty


def _train_direction_model(table, weights, parameters):
    """Maximise the likelihood of forward, reverse and neither, with exact symmetry under a swap.

    The score is the first output for the pair minus that for the swapped pair. The log odds of
    "neither" is the mean of the second output over both orientations.
    """
    is_directed = table.is_directed.to_numpy()
    row_weights = np.tile(weights, 2)[:, None]
    compute_penalty = _make_consistency_penalty(table, DIRECTION_PENALTY)

    def compute_derivatives(outputs, _):
        original, swapped = np.split(outputs, 2)
        half_score = (original[:, 0] - swapped[:, 0]) / 2
        neither_logit = (original[:, 1] + swapped[:, 1]) / 2
        forward, reverse, neither = softmax([half_score, -half_score, neither_logit], axis=0)
        margin = forward - reverse
        penalties = np.array([compute_penalty(half_score), compute_penalty(neither_logit)])
        gradients = np.array([margin - is_directed, neither - ~is_directed]) / 2 + penalties[:, 0]
        hessians = np.array([forward + reverse - margin**2, neither * (1 - neither)]) / 2
        hessians += penalties[:, 1]
        return (
            np.vstack([gradients.T, gradients.T * [-1, 1]]) * row_weights,
            np.vstack([hessians.T, hessians.T]) * row_weights,
        )

    return _train_booster(table, parameters | {"objective": compute_derivatives, "num_class": 2})


def _export_forest(boosters, feature_names) -> Forest:
    """Convert `boosters` to arrays, with the part of each leaf that is due to column features.

    Each of `boosters` comes with the name of the first output to which its trees are added.

    The change in value at a split is attributed to the fit features or to the column features
    (after Saabas). A split on a shared feature, such as the row count, counts as its parent does.
    """
    feature_groups = [name.split(".")[0] for name in feature_names]
    nodes, thresholds, leaves, trees = [], [], [], []

    def add_subtree(node, parent_value, is_column_split, column_contribution):
        """Append `node` and its descendants. Return its index, or the complement for a leaf."""
        value = node.get("leaf_value", node.get("internal_value"))
        if is_column_split:
            column_contribution += value - parent_value
        if "leaf_value" in node:
            leaves.append((value, column_contribution))
            return ~(len(leaves) - 1)
        index = len(nodes)
        nodes.append([node["split_feature"]])
        thresholds.append(node["threshold"])
        group = feature_groups[node["split_feature"]]
        if group != "shared":
            is_column_split = group != "fit"
        for child in (node["left_child"], node["right_child"]):
            nodes[index].append(add_subtree(child, value, is_column_split, column_contribution))
        return index

    for booster, output_name in boosters:
        first_output = OUTPUT_NAMES.index(output_name)
        output_count = booster.num_model_per_iteration()
        for i, tree in enumerate(booster.dump_model()["tree_info"]):
            root = add_subtree(tree["tree_structure"], 0.0, False, 0.0)
            trees.append((root, first_output + i % output_count))
    rounded_leaves = np.float16(leaves).astype(np.float32)  # the precision of the model file
    return Forest(np.int32(nodes), np.float32(thresholds), rounded_leaves, np.int32(trees))
