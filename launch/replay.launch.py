"""Play a bag into the live camera node on simulated time, isolated from any real robot."""

from grasp_ungraspable.nodes import launching, player
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return launching.describe(player.PlayOptions, player.replay_graph)
