"""A sum of decision trees, stored as flat arrays independently of the training library.

Unlike a library's model format, the arrays can be validated on loading. They are converted to an
XGBoost booster for prediction and SHAP values.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
import xgboost
from numpy.typing import NDArray

from app.core.types import Float32Array, FloatArray
from app.modeling.serialization import from_npz, to_npz

type NodeArrays = tuple[Any, ...]
"""One tree's `(left_children, split_features, node_values, default_left, cover)`."""

# The keys of `NodeArrays` in the npz file and in XGBoost's JSON format.
NPZ_NODE_KEYS = ("left", "column", "value", "missing_left", "cover")
XGBOOST_NODE_KEYS = (
    "left_children",
    "split_indices",
    "split_conditions",
    "default_left",
    "sum_hessian",
)
LEAF = -1
NO_PARENT = 2**31 - 1
# Rows with the same decision at every split of a tree have the same SHAP values for that tree. With
# few splits and many rows, computing them once per decision pattern is much faster.
MAX_SPLITS_FOR_GROUPING = 16
MIN_ROWS_FOR_GROUPING = 2_000


@dataclass(frozen=True)
class TreeEnsemble:
    """The nodes of all trees, concatenated into arrays of shape (nodes,)."""

    tree_offsets: NDArray[np.int64]
    """Shape (trees + 1,): the index of each tree's first node, followed by the node count."""
    left_children: NDArray[np.int32]
    """The index of the left child within its tree, or `LEAF`. The right child is the next node."""
    split_features: NDArray[np.int32]
    node_values: Float32Array
    """A leaf's output, or a split's threshold: smaller feature values go left."""
    default_left: NDArray[np.uint8]
    """Whether missing values go left."""
    cover: Float32Array
    """The total weight of the training rows that reached the node."""
    feature_count: int
    """The number of columns of the feature matrix."""

    @classmethod
    def _from_node_arrays(cls, trees: list[NodeArrays], feature_count: int) -> TreeEnsemble:
        left_children, split_features, node_values, default_left, cover = map(
            np.concatenate, zip(*trees, strict=True)
        )
        node_counts = [len(tree[0]) for tree in trees]
        return cls(
            tree_offsets=np.cumsum([0, *node_counts]),
            left_children=left_children.astype(np.int32),
            split_features=np.maximum(split_features, 0).astype(np.int32),
            node_values=node_values.astype(np.float32),
            default_left=default_left.astype(np.uint8),
            cover=cover.astype(np.float32),
            feature_count=feature_count,
        )

    @classmethod
    def from_booster(cls, booster: xgboost.Booster) -> TreeEnsemble:
        """Convert the trees of `booster`, without its base score or link function."""
        # A split of missing values from all others has an infinite threshold, which is not JSON.
        document = booster.save_raw("json").replace(b"Infinity", b"3e38")
        model = orjson.loads(document)["learner"]["gradient_booster"]["model"]
        trees = [tuple(tree[key] for key in XGBOOST_NODE_KEYS) for tree in model["trees"]]
        return cls._from_node_arrays(trees, booster.num_features())

    @classmethod
    def from_forest(cls, forest: Any) -> TreeEnsemble:
        """Convert a scikit-learn forest fitted with `max_leaf_nodes`, so siblings are adjacent."""
        trees = []
        for estimator in forest.estimators_:
            tree = estimator.tree_
            # scikit-learn goes left if `x <= threshold` and XGBoost if `x < threshold`, so use the
            # smallest float32 above scikit-learn's threshold.
            exact = np.minimum(tree.threshold, 1e38)
            rounded = exact.astype(np.float32)
            thresholds = np.where(
                rounded > exact, rounded, np.nextafter(rounded, np.float32(np.inf))
            )
            outputs = tree.value[:, 0, 0] / len(forest.estimators_)
            node_values = np.where(tree.children_left == LEAF, outputs, thresholds)
            cover = tree.weighted_n_node_samples
            trees.append(
                (tree.children_left, tree.feature, node_values, tree.missing_go_to_left, cover)
            )
        return cls._from_node_arrays(trees, forest.n_features_in_)

    def to_bytes(self) -> bytes:
        """Serialize the ensemble as npz. The keys are part of the model file format."""
        arrays = {
            "starts": self.tree_offsets,
            "left": self.left_children,
            "column": self.split_features,
            "value": self.node_values,
            "missing_left": self.default_left,
            "cover": self.cover,
            "width": self.feature_count,
        }
        return to_npz(**arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> TreeEnsemble:
        """Deserialize the output of `to_bytes`, raising ValueError unless the trees are valid.

        XGBoost does not check indices, so an invalid one would make it read out of bounds.
        """
        arrays = from_npz(data)
        trees = [
            tuple(arrays[key][start:stop] for key in NPZ_NODE_KEYS)
            for start, stop in pairwise(arrays["starts"])
        ]
        feature_count = int(arrays["width"])
        ensemble = cls._from_node_arrays(trees, feature_count)
        for tree_index, tree in enumerate(trees):
            _validate_tree(tree_index, tree)
        max_feature = ensemble.split_features.max()
        if max_feature >= feature_count:
            raise ValueError(f"'column' {max_feature} is out of range for 'width' {feature_count}")
        if not np.isfinite(ensemble.node_values + ensemble.cover).all():
            raise ValueError("'value' or 'cover' is outside the finite float32 range")
        return ensemble

    @property
    def _tree_slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.tree_offsets)]

    def _build_tree_json(self, tree_index: int, nodes: slice) -> dict[str, Any]:
        left_children = self.left_children[nodes]
        node_count = len(left_children)
        split_nodes = np.flatnonzero(left_children != LEAF)
        parents = np.full(node_count, NO_PARENT)
        parents[left_children[split_nodes]] = split_nodes
        parents[left_children[split_nodes] + 1] = split_nodes
        return {
            "id": tree_index,
            "tree_param": {
                "num_nodes": str(node_count),
                "num_feature": str(self.feature_count),
                "size_leaf_vector": "1",
                "num_deleted": "0",
            },
            "left_children": left_children,
            "right_children": np.where(left_children == LEAF, LEAF, left_children + 1),
            "parents": parents,
            "split_indices": self.split_features[nodes],
            "split_conditions": self.node_values[nodes],
            "default_left": self.default_left[nodes],
            "sum_hessian": self.cover[nodes],
            "base_weights": self.node_values[nodes],
            "loss_changes": np.zeros(node_count),
            "split_type": np.zeros(node_count, dtype=int),
            "categories": [],
            "categories_nodes": [],
            "categories_segments": [],
            "categories_sizes": [],
        }

    @cached_property
    def booster(self) -> xgboost.Booster:
        """An equivalent XGBoost model, with a base score of 0 and the identity link."""
        trees = [
            self._build_tree_json(tree_index, nodes)
            for tree_index, nodes in enumerate(self._tree_slices)
        ]
        model = {
            "gbtree_model_param": {"num_trees": str(len(trees)), "num_parallel_tree": "1"},
            "iteration_indptr": list(range(len(trees) + 1)),
            "tree_info": [0] * len(trees),
            "trees": trees,
            "cats": {"enc": [], "feature_segments": [], "sorted_idx": []},
        }
        learner = {
            "attributes": {},
            "feature_names": [],
            "feature_types": [],
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": {
                "base_score": "[0]",
                "num_feature": str(self.feature_count),
                "num_class": "0",
                "num_target": "1",
            },
            "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
        }
        model_json = orjson.dumps(
            {"learner": learner, "version": [3, 2, 0]}, option=orjson.OPT_SERIALIZE_NUMPY
        )
        return xgboost.Booster(model_file=bytearray(model_json))

    def predict(self, matrix: Float32Array) -> FloatArray:
        """Return the sum of the trees' outputs for a `matrix` of shape (rows, features)."""
        return np.asarray(self.booster.inplace_predict(matrix), dtype=np.float64)

    def explain(self, matrix: Float32Array) -> tuple[float, FloatArray]:
        """Return the expected output, and exact SHAP values of shape (rows, features)."""
        max_split_count = np.diff(self.tree_offsets).max() // 2
        if max_split_count > MAX_SPLITS_FOR_GROUPING or len(matrix) < MIN_ROWS_FOR_GROUPING:
            contributions = _compute_contributions(self.booster, matrix)
        else:
            contributions = self._compute_contributions_by_pattern(matrix)
        return float(contributions[0, -1]), contributions[:, :-1].astype(np.float64)

    @cached_property
    def _single_tree_boosters(self) -> list[xgboost.Booster]:
        return list(self.booster)

    def _compute_contributions_by_pattern(self, matrix: Float32Array) -> Float32Array:
        """Compute `_compute_contributions` from one row per tree and pattern of split decisions.

        The last column, the expected output, is filled in for the first row only.
        """
        columns = np.ascontiguousarray(matrix.T)
        row_indices = np.arange(len(matrix))
        contributions = np.zeros((self.feature_count + 1, len(matrix)), dtype=np.float32)
        for nodes, booster in zip(self._tree_slices, self._single_tree_boosters, strict=True):
            split_nodes = nodes.start + np.flatnonzero(self.left_children[nodes] != LEAF)
            decision_bits = np.zeros(len(matrix), dtype=np.uint16)
            for node in split_nodes:
                column = columns[self.split_features[node]]
                threshold = self.node_values[node]
                decision_bits += decision_bits  # Shift left by one bit, in place.
                # A comparison with NaN is false, so 0 must mean the direction of missing values.
                if self.default_left[node]:
                    decision_bits += column >= threshold
                else:
                    decision_bits += column < threshold
            patterns = decision_bits.astype(np.intp)
            representative_rows = np.full(2 ** len(split_nodes), -1)
            representative_rows[patterns] = row_indices
            is_present = representative_rows >= 0
            representatives = matrix[representative_rows[is_present]]
            pattern_contributions = _compute_contributions(booster, representatives).T
            pattern_indices = (np.cumsum(is_present) - 1)[patterns]
            for feature in np.unique(self.split_features[split_nodes]):
                contributions[feature] += pattern_contributions[feature].take(pattern_indices)
            contributions[-1, 0] += pattern_contributions[-1, 0]
        return contributions.T


def _validate_tree(tree_index: int, tree: NodeArrays) -> None:
    left_children = tree[0]
    split_nodes = np.flatnonzero(left_children != LEAF)
    expected_shape = (2 * len(split_nodes) + 1,)
    for key, array in zip(NPZ_NODE_KEYS, tree, strict=True):
        if array.shape != expected_shape:
            raise ValueError(
                f"tree {tree_index}: {key!r} has shape {array.shape}, expected {expected_shape}"
            )
    children = left_children[split_nodes]
    has_unique_parents = np.array_equal(np.sort(children), np.arange(1, len(left_children) - 1, 2))
    if not has_unique_parents or not (children > split_nodes).all():
        raise ValueError(f"tree {tree_index}: child indices in 'left' do not form a binary tree")


def _compute_contributions(booster: xgboost.Booster, matrix: Float32Array) -> Float32Array:
    """Return shape (rows, features + 1): the SHAP values, followed by the expected output."""
    return booster.predict(xgboost.DMatrix(matrix), pred_contribs=True)
