"""A learner's networks as a policy folder, and back again for fine-tuning."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from grasp_ungraspable.control import policy
from grasp_ungraspable.control.spec import Spec
from grasp_ungraspable.core import files, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.learning.networks import Mlps
from grasp_ungraspable.learning.sac import Sac


def to_graph(sac: Sac) -> bytes:
    """ONNX from `observation` to `action`, and to its `value` on an average rig."""
    nodes: list[onnx.NodeProto] = []
    hidden = sac.state_size - sac.observed
    constants = {
        "zero": np.array([0]),
        "one": np.array([1]),
        "actions": np.array([sac.actions]),
        "hidden": np.array([0, 0, 0, hidden]),
        "log_temperature": sac.log_temperature.detach().cpu().numpy(),
    }

    def op(kind: str, *inputs: str, out: str = "", **attributes: object) -> str:
        out = out or f"{kind}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [out], **attributes))  # type: ignore[arg-type]
        return out

    def network(name: str, mlps: Mlps, x: str) -> str:
        constants.update({f"{name}.{k}": v.cpu().numpy() for k, v in mlps.state_dict().items()})
        for i in range(len(mlps.layers)):
            if i and mlps.normalized:
                constants[f"ones{i}"] = np.ones(mlps.layers[i][0].shape[1], np.float32)
                x = op("LayerNormalization", x, f"ones{i}")
            x = op("MatMul", op("Relu", x) if i else x, f"{name}.weight{i}")
            x = op("Add", x, f"{name}.bias{i}")
        return op("ReduceMean", x, axes=[0], keepdims=0)

    mean = op("Slice", network("actor", sac.averaged, "observation"), "zero", "actions", "one")
    action = op("Tanh", mean, out="action")
    taken = op("Concat", op("Pad", "observation", "hidden"), action, axis=1)
    op("Identity", network("critics", sac.targets, taken), out="value")

    def port(name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])

    graph = helper.make_graph(
        nodes,
        "policy",
        [port("observation", sac.observed)],
        [port("action", sac.actions), port("value", 1)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opset = helper.make_opsetid("", 17)
    return helper.make_model(graph, ir_version=8, opset_imports=[opset]).SerializeToString()


def write_policy(folder: Path, graph: bytes, spec: Spec) -> None:
    files.write_atomically(folder / "policy.onnx", graph)
    files.write_json(folder / "policy.json", {"version": policy.VERSION, **settings.to_data(spec)})


def start_from(sac: Sac, name: str) -> None:
    """Give a learner the weights of a policy with the same observation and layers."""
    policy.Policy.load(name)
    stored = onnx.load_from_string((policy.find(name) / "policy.onnx").read_bytes())
    weights = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in stored.graph.initializer}
    for key in list(weights):
        weights[key.replace("actor.", "averaged.").replace("critics.", "targets.")] = weights[key]
    shapes = {key: value.shape for key, value in sac.state_dict().items()}
    if shapes != {
        key: value.shape for key, value in weights.items() if "." in key or key in shapes
    }:
        raise InputError(
            f"cannot start from {name}: its observation or layers are not the preset's"
        )
    sac.load_state_dict({key: weights[key] for key in shapes})
