"""Train RCC and NCC on simulated pairs, write their model files, and print their test accuracy.

    python benchmarks/train_baselines.py [rcc] [ncc] [--pairs 10000]

RCC needs the `training` extra. The authors' protocol has 10,000 pairs, and the TRA paper's has 500.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit

import causaldir as cd
from causaldir.core.arrays import standardize_values
from causaldir.methods.baselines.ncc import LAYER_NAMES, compute_activations
from causaldir.methods.baselines.rcc import compute_mean_embeddings
from causaldir.methods.pretrained import __file__

MODEL_DIRECTORY = Path(__file__).with_name("pretrained_models")
SAMPLE_SIZES = [50, 100, 150, 250, 500, 1000, 1500, 2000]  # those of the TRA paper
TEST_PAIR_COUNT = 2000

# RCC's random Fourier features.
BANDWIDTHS = (0.3, 1.5, 5.0)
FEATURES_PER_BANDWIDTH = 100

# NCC's network and its optimiser.
HIDDEN_UNIT_COUNT = 100
BATCH_SIZE, POINTS_PER_PAIR = 16, 256
MAX_EPOCHS, MAX_EPOCHS_WITHOUT_IMPROVEMENT = 40, 20
LEARNING_RATE, WARMUP_STEP_COUNT = 1e-3, 100


def simulate_pair(n, rng):
    """Simulate a Gaussian mixture x, and y as a random spline of x plus Gaussian noise."""
    component_count = rng.integers(1, 6)
    components = rng.choice(component_count, n, p=rng.dirichlet(np.full(component_count, 2.0)))
    means = rng.normal(0, 2, component_count)
    scales = 0.3 + np.abs(rng.normal(0, 1, component_count))
    x = standardize_values(rng.normal(means[components], scales[components]))
    knots = np.linspace(x.min(), x.max(), rng.integers(4, 8))
    spline = CubicSpline(knots, rng.normal(size=len(knots)), bc_type="natural")
    curve = standardize_values(spline(x))
    return x, standardize_values(curve + rng.uniform(0.05, 1) * rng.normal(size=n))


def simulate_pairs(pair_count, rng):
    return [np.array(simulate_pair(rng.choice(SAMPLE_SIZES), rng)) for _ in range(pair_count)]


def train_rcc(pairs, rng):
    """Train RCC's random forest on both orientations of `pairs`, and return its arrays."""
    from sklearn.ensemble import RandomForestClassifier

    # The three blocks of features depend on x, on y, and on both.
    bandwidths = np.repeat(BANDWIDTHS, FEATURES_PER_BANDWIDTH)
    input_mask = np.repeat([[1, 0, 1], [0, 1, 1]], len(bandwidths), axis=1)
    frequencies = input_mask * rng.normal(size=input_mask.shape) * np.tile(bandwidths, 3)
    phases = rng.uniform(0, 2 * np.pi, input_mask.shape[1])
    projection = np.float32([*frequencies, phases])
    features = np.vstack([compute_mean_embeddings(pair, pair[::-1], projection) for pair in pairs])
    forest = RandomForestClassifier(150, min_samples_leaf=8, n_jobs=-1, random_state=0)
    forest.fit(features, np.tile([0, 1], len(pairs)))
    return export_random_forest(forest) | {"waves": projection}


def export_random_forest(forest):
    """Convert a scikit-learn `forest` to the arrays that `sum_tree_outputs` takes."""
    nodes, thresholds, leaves, roots = [], [], [], []
    for estimator in forest.estimators_:
        tree = estimator.tree_
        is_split = tree.children_left >= 0
        split_indices = len(nodes) + is_split.cumsum() - 1
        leaf_indices = len(leaves) + (~is_split).cumsum() - 1
        indices = np.where(is_split, split_indices, ~leaf_indices)
        children = indices[tree.children_left], indices[tree.children_right]
        nodes += np.column_stack([tree.feature, *children])[is_split].tolist()
        thresholds += tree.threshold[is_split].tolist()
        leaves += [(probability, 0) for probability in tree.value[~is_split, 0, 1].round(2)]
        roots.append((indices[0], 0))
    return {
        "nodes": np.int32(nodes),
        "cuts": np.float16(thresholds),
        "leaves": np.float16(leaves),
        "trees": np.int32(roots),
    }


def compute_ncc_loss(layers, points):
    """Compute the cross-entropy on both orientations of `points`, and its gradient by layer.

    `points` is indexed by pair, row and variable. The last row of a layer holds its biases.
    """
    points = np.concatenate([points, points[..., ::-1]])
    pair_count, n, _ = points.shape
    labels = np.repeat(np.float32([1, 0]), pair_count // 2)[:, None]
    embeddings = compute_activations(points.reshape(-1, 2), layers[:2])
    mean_embeddings = embeddings[-1].reshape(pair_count, n, -1).mean(axis=1)
    hidden = compute_activations(mean_embeddings, layers[2:4])
    logits = hidden[-1] @ layers[-1][:-1] + layers[-1][-1]

    inputs = [*embeddings[:-1], *hidden]
    relu_outputs = [*embeddings[1:], *hidden[1:]]
    output_gradient = (expit(logits) - labels) / pair_count
    gradients = []
    for i in reversed(range(len(layers))):
        if i == 1:  # The outputs of the last embedding layer are averaged over the rows.
            output_gradient = output_gradient.repeat(n, axis=0) / n
        if i < len(relu_outputs):
            output_gradient *= relu_outputs[i] > 0
        gradients.insert(0, np.vstack([inputs[i].T @ output_gradient, output_gradient.sum(axis=0)]))
        output_gradient = output_gradient @ layers[i][:-1].T
    return np.mean(np.logaddexp(0, logits) - labels * logits), gradients


def generate_batches(pairs, rng):
    """Yield batches of `pairs` in random order, each pair with random rows and random signs."""
    for indices in np.array_split(rng.permutation(len(pairs)), len(pairs) // BATCH_SIZE):
        points = [np.resize(rng.permutation(pairs[i].T), (POINTS_PER_PAIR, 2)) for i in indices]
        yield np.float32(points * rng.choice([-1, 1], (len(indices), 1, 2)))


def train_ncc(pairs, rng):
    """Train NCC's network by Adam, with early stopping on a fifth of `pairs`. Return its arrays."""
    widths = [2, *[HIDDEN_UNIT_COUNT] * 4, 1]
    layers = [
        np.float32(rng.normal(0, (2 / fan_in) ** 0.5, (fan_in + 1, fan_out)))
        for fan_in, fan_out in pairwise(widths)
    ]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    validation_count = len(pairs) // 5
    checkpoints = []
    step_count = 0
    for epoch in range(MAX_EPOCHS):
        for points in generate_batches(pairs[validation_count:], rng):
            step_count += 1
            warmup = min(step_count / WARMUP_STEP_COUNT, 1)
            rate = LEARNING_RATE * warmup * (1 + np.cos(np.pi * epoch / MAX_EPOCHS))
            _, gradients = compute_ncc_loss(layers, points)
            for layer, moment, gradient in zip(layers, moments, gradients, strict=True):
                moment[0] += 0.1 * (gradient - moment[0])
                moment[1] += 0.01 * (gradient**2 - moment[1]) + 1e-20
                layer -= rate * moment[0] / (np.sqrt(moment[1]) + 1e-8)
        batches = generate_batches(pairs[:validation_count], np.random.default_rng(0))
        loss = np.mean([compute_ncc_loss(layers, points)[0] for points in batches])
        checkpoints.append((loss, epoch, [np.float16(layer) for layer in layers]))
        _, best_epoch, best_layers = min(checkpoints)
        if epoch - best_epoch >= MAX_EPOCHS_WITHOUT_IMPROVEMENT:
            break
    return dict(zip(LAYER_NAMES, best_layers, strict=True))


def main():
    trainers = {"rcc": train_rcc, "ncc": train_ncc}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(trainers))
    parser.add_argument("--pairs", type=int, default=10_000)
    options = parser.parse_args()
    for name in options.methods:
        rng = np.random.default_rng(2015)
        arrays = trainers[name](simulate_pairs(options.pairs, rng), rng)
        np.savez_compressed(MODEL_DIRECTORY / f"{name}.npz", **arrays)
        test_pairs = list(map(tuple, simulate_pairs(TEST_PAIR_COUNT, np.random.default_rng(1))))
        metrics = cd.evaluate(name, test_pairs, abstain="never", seed=1).iloc[0]
        accuracy = metrics.coverage - metrics.risk
        print(f"{name}: right on {accuracy:.1%} of {TEST_PAIR_COUNT:,} fresh pairs")


if __name__ == "__main__":
    main()
