"""The Panda's true surface and colours. Its collision hulls stand up to centimetres proud of it."""

from functools import cache
from xml.etree import ElementTree

import numpy as np

from grasp_ungraspable.core import description, poses
from grasp_ungraspable.core.poses import Array


@cache
def faces(part: str) -> tuple[Array, Array]:
    """A part's triangles (n, 3, 3) and their RGB (n, 3), from Franka's COLLADA file."""
    root = ElementTree.parse(description.visual_mesh_file(part))
    by_id = {element.get("id"): element for element in root.iterfind(".//*[@id]")}

    def numbers(parent: ElementTree.Element, path: str, kind: type = float) -> Array:
        return np.array(parent.findtext(f".//{{*}}{path}", "").split(), kind)

    triangles, colours = [], []
    for node in root.iterfind(".//{*}node"):  # they are flat, with a matrix each
        for instance in node.iterfind("{*}instance_geometry"):
            mesh = by_id[instance.attrib["url"][1:]]
            T_part_mesh = numbers(node, "matrix").reshape(4, 4)
            vertices = poses.transform(T_part_mesh, numbers(mesh, "float_array").reshape(-1, 3))
            for group in mesh.iterfind(".//{*}triangles"):
                count = int(group.attrib["count"])
                triangles.append(vertices[numbers(group, "p", int).reshape(count, 3, -1)[..., 0]])
                effect = by_id[by_id[group.attrib["material"]][0].attrib["url"][1:]]
                colours.append(np.tile(numbers(effect, "diffuse/{*}color")[:3], (count, 1)))
    return np.concatenate(triangles), np.concatenate(colours)
