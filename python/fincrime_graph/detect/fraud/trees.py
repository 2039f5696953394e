"""Fits boosted trees, and writes them as ONNX."""

from collections.abc import Mapping
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from fincrime_graph.detect.fraud.features import FEATURES, Matrix

TREES = 60
# One thread and no sampling, so that the same rows give the same trees.
_SETTINGS = {
    **{"objective": "binary", "num_leaves": 24, "max_depth": 6, "learning_rate": 0.2},
    **{"min_data_in_leaf": 40, "lambda_l2": 5, "max_delta_step": 3},
    **{"deterministic": True, "force_col_wise": True, "num_threads": 1, "seed": 0, "verbosity": -1},
}


def fit(features: Matrix, is_fraud: NDArray[np.bool_]) -> lightgbm.Booster:
    return lightgbm.train(_SETTINGS, lightgbm.Dataset(features, is_fraud.astype(np.float32)), TREES)


def as_onnx(booster: lightgbm.Booster, notes: Mapping[str, str]) -> bytes:
    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[Any, ...]] = []
    for tree, info in enumerate(booster.dump_model()["tree_info"]):
        queue = [info["tree_structure"]]
        for number, node in enumerate(queue):
            if "leaf_value" in node:
                nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0))
                leaves.append((tree, number, 0, float(node["leaf_value"])))
            else:
                limit = _rounded_down(node["threshold"])
                nodes.append(
                    (tree, number, "BRANCH_LEQ", node["split_feature"], limit, len(queue), len(queue) + 1)
                )
                queue += [node["left_child"], node["right_child"]]
    columns = ("treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids")
    attributes: dict[str, Any] = {
        f"{prefix}_{name}": values
        for prefix, names, rows in (
            ("nodes", columns, nodes),
            ("target", (*columns[:2], "ids", "weights"), leaves),
        )
        for name, values in zip(names, zip(*rows, strict=True), strict=True)
    }
    graph = helper.make_graph(
        [
            helper.make_node(
                "TreeEnsembleRegressor",
                ["features"],
                ["odds"],
                domain="ai.onnx.ml",
                n_targets=1,
                **attributes,
            ),
            helper.make_node("Sigmoid", ["odds"], ["score"]),
        ],
        "fraud",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, len(FEATURES)])],
        [helper.make_tensor_value_info("score", TensorProto.FLOAT, [None, 1])],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    helper.set_model_props(model, {"features": ",".join(FEATURES), **notes})
    return bytes(model.SerializeToString())


def _rounded_down(limit: float) -> float:
    """The single-precision limit that parts single-precision values as the double one does."""
    single = np.float32(min(limit, 1e38))
    return float(single if float(single) <= limit else np.nextafter(single, np.float32(-np.inf)))
