"""Train the model of `discover_graph`, and measure it on real frames, cross-validated by family.

usage: train_graph.py FOLD_MODELS [--cache DIRECTORY] [--test-fold]

FOLD_MODELS is the directory that `train_combined.py --fold-models` wrote. The shipped pair model
has seen every labelled pair, so the evidence on each frame comes from the model of its fold.
The searches take most of the time, and do not depend on any model. `--cache` keeps them; empty it
after a change to the search or to the simulator.
"""

import argparse
import json
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from networks import Settings, train_network
from train_combined import use_model
from training_frames import (
    FORMS,
    read_real_frame,
    score_real_edges,
    search_real_frame,
    search_simulated_frame,
)
from training_table import FOLD_COUNT, TEST_FOLD, read_labels

import causaldir
from causaldir.core.parallel import Workers
from causaldir.discovery.analysis import decide_edges
from causaldir.discovery.designs import FrameSearch, build_designs
from causaldir.discovery.frame import GraphInput, load_graph_input
from causaldir.discovery.knowledge import read_knowledge
from causaldir.discovery.links import (
    add_fit_features,
    add_pair_features,
    combine_evidence,
    measure_links,
)
from causaldir.discovery.model import (
    CONFOUNDED,
    FORWARD,
    NETWORK_NAMES,
    REVERSE,
    SWAPPED_CLASSES,
    UNLINKED,
    GraphModel,
)

MODEL_PATH = Path(causaldir.__file__).parent / "methods/pretrained_models/graph.npz"
SIMULATION_COUNT, SPARSE_SIMULATION_COUNT = 2000, 400
MIN_PROBABILITY = 0.75  # of a direction that is reported
FIT_PRIOR_ODDS = 0.1  # that a user's frame follows a graph with independent noise
DESIGN_WEIGHT = 0.5  # of a time or design pair, which would otherwise mislead on open questions
WIDTH_BIN_STARTS = [4, 5, 7, 10, 15]  # in columns
MEASURED_COLUMN_COUNTS = (4, 20)  # of the real frames on which the error rates are measured

STRUCTURE_SETTINGS = Settings(member_count=5, unit_count=32, penalty=0.1, epoch_count=15)
FIT_SETTINGS = Settings(member_count=5, unit_count=24, penalty=0.3, epoch_count=80)
DIRECTION_SETTINGS = Settings(member_count=10, unit_count=16, penalty=0.5, epoch_count=40)
STRUCTURE_FRAME_NAMES = """rows columns edges_per_node noise_mean_mean shape_test_mean curve_gain
    product_gain noise_gain transformation_gain""".split()
DIRECTION_EDGE_NAMES = """pair_logit pair_neither is_time predictability unexplained
    dependent_fraction full_colliders full_other_parents tempered_probability""".split()
DIRECTION_FRAME_NAMES = ["linked_fraction"]


class LabeledFrame(NamedTuple):
    """A real frame with its labelled pairs, and the evidence that needs none of its labels."""

    labels: pd.DataFrame
    graph_input: GraphInput
    search: FrameSearch
    structure: np.ndarray
    evidence: list
    is_measured: bool


def get_fold(labels):
    """Return the fold of the labelled pairs of one frame."""
    return labels.fold.iloc[0]


def run_searches(function, keys, path):
    """Call `function` with each of `keys`, unless `path` has the results. Drop the Nones."""
    results = pickle.loads(path.read_bytes()) if path and path.exists() else {}
    if missing := [key for key in keys if key not in results]:
        computed = Parallel(-1)(delayed(function)(*key) for key in missing)
        results |= dict(zip(missing, computed, strict=True))
        if path:
            path.write_bytes(pickle.dumps(results))
    return {key: results[key] for key in keys if results[key] is not None}


def train_pair_network(edge_names, frame_names, examples, settings):
    """Train on both orientations of `examples`: features, and each pair's class and weight."""
    features, classes, weights = zip(*examples, strict=True)
    matrix = np.concatenate(
        [each.stack_pairs(edge_names, frame_names) for each in features], axis=1
    )
    classes, weights = np.concatenate(classes).astype(int), np.concatenate(weights)
    classes = np.append(classes, np.take(SWAPPED_CLASSES, classes))
    arguments = np.vstack(matrix), classes, np.tile(weights, 2), settings
    return train_network(edge_names, frame_names, *arguments)


def train_structure(simulated):
    examples = []
    for search, is_parent, is_confounded in simulated:
        i, j = search.features.pairs.T
        conditions = [is_parent[i, j], is_parent[j, i], is_confounded[i, j]]
        classes = np.select(conditions, [FORWARD, REVERSE, CONFOUNDED], UNLINKED)
        examples.append((search.features, classes, np.ones(len(classes))))
    edge_names = list(simulated[0].search.features.edge)
    return train_pair_network(edge_names, STRUCTURE_FRAME_NAMES, examples, STRUCTURE_SETTINGS)


def train_fit(simulated, real_searches, structure):
    """Train the classifier of simulated against real frames, which sees only the tests of fit."""
    searches = [*(each.search for each in simulated), *real_searches]
    frames = pd.DataFrame(
        add_fit_features(features, structure.classify_pairs(features)).frame
        for _, features in searches
    )
    is_simulated = np.arange(len(frames)) < len(simulated)
    # Both classes get the same distribution of widths, so that the width alone is no evidence.
    width_bins = np.digitize([len(search.names) for search in searches], WIDTH_BIN_STARTS)
    cells = 2 * width_bins + is_simulated
    weights = np.bincount(width_bins)[width_bins] / np.bincount(cells)[cells] / 2
    network = train_network(
        [], list(frames), frames.to_numpy(), is_simulated, weights, FIT_SETTINGS
    )
    network.output_weights[-1] += np.log(FIT_PRIOR_ODDS)
    return network


def train_direction(frames):
    """Train on the labelled pairs that the pair model measured, and so that may be linked."""
    examples = []
    for labels, graph_input, search, _, evidence, _ in frames:
        features = add_pair_features(search, evidence, graph_input.time_names)
        measured = {
            (search.names[i], search.names[j]): (i, j)
            for pair, each in zip(features.pairs, evidence, strict=True)
            for i, j in (pair, pair[::-1])
            if each.probabilities
        }
        labels = labels[[pair in measured for pair in zip(labels.a, labels.b, strict=True)]]
        if len(labels):
            pairs = np.array([measured[pair] for pair in zip(labels.a, labels.b, strict=True)])
            classes = np.where(labels.is_directed, FORWARD, CONFOUNDED)
            weights = labels.weight * np.where(labels.is_open, 1, DESIGN_WEIGHT)
            examples.append((features._replace(pairs=pairs), classes, weights))
    names = DIRECTION_EDGE_NAMES, DIRECTION_FRAME_NAMES
    return train_pair_network(*names, examples, DIRECTION_SETTINGS)


def measure_frame(labels, search, structure_network):
    """Gather the evidence on one real frame."""
    first = labels.iloc[0]
    data = read_real_frame(first.package, first["item"], "as given")
    _, graph_input = build_designs(load_graph_input(data))
    structure = structure_network.classify_pairs(search.features)
    evidence = measure_links(search, structure, graph_input, Workers())
    is_measured = MEASURED_COLUMN_COUNTS[0] <= data.shape[1] <= MEASURED_COLUMN_COUNTS[1]
    return LabeledFrame(labels, graph_input, search, structure, evidence, is_measured)


def label_edges(frame, model):
    """Decide the edges of `frame` as a default call does, and mark them on its labelled pairs."""
    labels, graph_input, search, structure, evidence, _ = frame
    links, _ = combine_evidence(search, structure, evidence, graph_input.time_names, model)
    knowledge = read_knowledge(graph_input, None, None)
    edges, _ = decide_edges(links, graph_input, knowledge, model, Workers())
    arrows = {(edge.link.x, edge.link.y) for edge in edges}
    arrows.update((edge.link.y, edge.link.x) for edge in edges if not edge.is_directed)
    return labels.assign(
        has_forward=[pair in arrows for pair in zip(labels.a, labels.b, strict=True)],
        has_reverse=[pair in arrows for pair in zip(labels.b, labels.a, strict=True)],
    )


def write_model(model):
    arrays = {
        f"{name}.{field}": np.array(value, str if isinstance(value, list) else None)
        for name in NETWORK_NAMES
        for field, value in getattr(model, name)._asdict().items()
    }
    np.savez_compressed(MODEL_PATH, metadata=json.dumps(model.metadata), **arrays)


def main(fold_models, cache, test_fold):
    labels = read_labels()
    labels_by_frame = dict(list(labels.groupby(["package", "item"])))
    real_keys = [(*key, form) for key in labels_by_frame for form in FORMS]
    real = run_searches(search_real_frame, real_keys, cache and cache / "real.pickle")
    seeds = [(seed,) for seed in range(SIMULATION_COUNT)]
    simulated = run_searches(search_simulated_frame, seeds, cache and cache / "simulated.pickle")
    # Nearly empty graphs teach the level of chance associations, but have no fit to test.
    seeds = [(SIMULATION_COUNT + index, True) for index in range(SPARSE_SIMULATION_COUNT)]
    sparse = run_searches(search_simulated_frame, seeds, cache and cache / "sparse.pickle")
    simulated = list(simulated.values())
    structure = train_structure([*simulated, *sparse.values()])
    frames = []
    for fold in range(FOLD_COUNT + 1):
        with use_model(fold_models / f"fold{fold}.npz"):
            frames += [
                measure_frame(labels_by_frame[package, item], search, structure)
                for (package, item, form), search in real.items()
                if form == "as given" and get_fold(labels_by_frame[package, item]) == fold
            ]
    metadata = {
        "min_probability": MIN_PROBABILITY,
        "base_rate": labels.is_directed.mean() / 2,
        "simulated_frames": len(simulated) + len(sparse),
        "real_frames": len(frames),
    }

    def train_model(folds):
        searches = [real[key] for key in real if get_fold(labels_by_frame[key[:2]]) in folds]
        direction = train_direction([frame for frame in frames if get_fold(frame.labels) in folds])
        return GraphModel(structure, train_fit(simulated, searches, structure), direction, metadata)

    def label_fold(fold):
        model = train_model(set(range(FOLD_COUNT)) - {fold})
        held_out = [
            frame for frame in frames if get_fold(frame.labels) == fold and frame.is_measured
        ]
        with use_model(fold_models / f"fold{fold}.npz"):
            return pd.concat(label_edges(frame, model) for frame in held_out)

    metadata["error_rates"] = score_real_edges(pd.concat(map(label_fold, range(FOLD_COUNT))))
    table = {"cross-validated": metadata["error_rates"]}
    if test_fold:
        table["test fold"] = score_real_edges(label_fold(TEST_FOLD))
    print(pd.DataFrame(table).T.round(1).to_string())
    write_model(train_model({*range(FOLD_COUNT), TEST_FOLD}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fold_models", type=Path)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--test-fold", action="store_true", help="also measure the test fold")
    main(**vars(parser.parse_args()))
