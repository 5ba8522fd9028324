"""A learner's networks as a policy folder, and back again for fine-tuning."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from grasp_ungraspable.control import policy
from grasp_ungraspable.core import files, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.learning.graphs import Graph
from grasp_ungraspable.learning.sac import Sac


def to_graph(sac: Sac) -> bytes:
    """ONNX from `observation` to `action`, and to its `value` on the estimated or a usual rig."""
    constants = {
        "zero": np.array([0]),
        "one": np.array([1]),
        "actions": np.array([sac.actions]),
        "hidden": np.array([0, 0, 0, sac.hidden]),
        "log_temperature": sac.log_temperature.detach().cpu().numpy(),
    }

    graph = Graph(constants)
    op, network = graph.op, graph.network
    if sac.estimator:
        features, estimate = sac.estimator.export(graph, "observation")
        state = op("Concat", features, estimate, axis=1)
    else:
        features, state = "observation", op("Pad", "observation", "hidden")
    mean = op("Slice", network("actor", sac.averaged, features), "zero", "actions", "one")
    taken = op("Concat", state, op("Tanh", mean, out="action"), axis=1)
    op("Identity", network("critics", sac.targets, taken), out="value")
    return graph.to_bytes({"observation": sac.observed}, {"action": sac.actions, "value": 1})


def write_policy(folder: Path, graph: bytes, spec: settings.Settings) -> None:
    files.write_atomically(folder / "policy.onnx", graph)
    files.write_json(folder / "policy.json", {"version": policy.VERSION, **settings.to_data(spec)})


def start_from(sac: Sac, name: str) -> None:
    """Give a learner the weights of a policy with the same observation and layers.

    If only the learner has an estimator, it begins by acting as the policy does, ignoring that.
    """
    policy.Policy.load(name)
    stored = onnx.load_from_string((policy.find(name) / "policy.onnx").read_bytes())
    weights = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in stored.graph.initializer}
    if sac.estimator and "kept" not in weights:
        weights |= sac.estimator.state_dict(prefix="estimator.")
        at = sac.features - sac.hidden
        for key in ("actor.weight0", "critics.weight0"):
            before, after = weights[key].tensor_split([at], dim=1)
            unused = before.new_zeros(len(before), sac.hidden, before.shape[2])
            weights[key] = torch.cat([before, unused, after], dim=1)
    for key in list(weights):
        weights[key.replace("actor.", "averaged.").replace("critics.", "targets.")] = weights[key]
    shapes = {key: value.shape for key, value in sac.state_dict().items()}
    if shapes != {key: x.shape for key, x in weights.items() if ".weight" in key or key in shapes}:
        raise InputError(
            f"cannot start from {name}: its observation or layers are not the preset's"
        )
    sac.load_state_dict({key: weights[key] for key in shapes})
