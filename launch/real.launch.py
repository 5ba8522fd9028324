"""Grasp on the real robot. Launching moves nothing: `grasp-ungraspable robot start` does."""

from grasp_ungraspable.nodes import launching, real
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return launching.describe(real.RealOptions, real.real_graph)
