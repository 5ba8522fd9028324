"""Writing networks as an ONNX graph, node by node."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.learning.networks import Mlps


class Graph:
    """Each method takes the names of values, and returns its result's."""

    def __init__(self, constants: Mapping[str, Array]) -> None:
        self.constants = dict(constants)
        self._nodes: list[onnx.NodeProto] = []

    def op(self, kind: str, *inputs: str, out: str = "", **attributes: object) -> str:
        out = out or f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [out], **attributes))  # type: ignore[arg-type]
        return out

    def network(self, name: str, mlps: Mlps, x: str) -> str:
        """The mean of the networks' outputs."""
        weights = {f"{name}.{key}": value.cpu().numpy() for key, value in mlps.state_dict().items()}
        self.constants.update(weights)
        for i, (weight, _) in enumerate(mlps.layers):
            if i and mlps.normalized:
                self.constants[ones := f"{name}_ones{i}"] = np.ones(weight.shape[1], "f")
                x = self.op("LayerNormalization", x, ones)
            x = self.op("MatMul", self.op("Relu", x) if i else x, f"{name}.weight{i}")
            x = self.op("Add", x, f"{name}.bias{i}")
        return self.op("ReduceMean", x, axes=[0], keepdims=0)

    def to_bytes(self, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> bytes:
        """The model, given the widths of its float inputs and outputs."""
        ins, outs = (
            [
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])
                for name, width in ports.items()
            ]
            for ports in (inputs, outputs)
        )
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(self._nodes, "policy", ins, outs, constants)
        opset = helper.make_opsetid("", 17)
        return helper.make_model(graph, ir_version=8, opset_imports=[opset]).SerializeToString()
