"""Grasp in the twin, one process a node, isolated from any real robot."""

from grasp_ungraspable.nodes import launching, runs
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return launching.describe(runs.TwinOptions, runs.twin_graph)
