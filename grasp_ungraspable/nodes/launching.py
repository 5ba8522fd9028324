"""From a Graph to a ROS 2 launch description, so that a launch file is a few lines."""

import difflib
import shlex
import shutil
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from grasp_ungraspable.core import files, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes.graph import Graph

PACKAGE = "grasp_ungraspable"
_SECONDS_TO_CLOSE = "60"  # after Ctrl-C, for finishing the report and the bag


def describe(options: type[Any], build: Callable[[Any], Graph]) -> LaunchDescription:
    """Each field of the `options` dataclass becomes a launch argument."""
    defaults = {field.name: _text(field.default) for field in fields(options)}

    def start(context: LaunchContext) -> list[Any]:
        given = context.launch_configurations
        for name in given.keys() - defaults.keys():  # launch itself lets a misspelling pass
            for meant in difflib.get_close_matches(name.lower(), defaults, n=1, cutoff=0.8):
                raise InputError(f"there is no launch argument {name}: did you mean {meant}?")
        changed = {name: given[name] for name in defaults if given[name] != defaults[name]}
        return _actions(build(settings.validate(options, changed, "launch argument")))

    arguments = [
        DeclareLaunchArgument(
            field.name, default_value=defaults[field.name], description=field.metadata.get("help")
        )
        for field in fields(options)
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def _text(default: object) -> str:
    return (
        str(default).lower()
        if isinstance(default, bool)
        else ""
        if default is None
        else str(default)
    )


def _actions(graph: Graph) -> list[Any]:
    failures: list[str] = []
    running = set(graph.nodes)

    def on_exit(name: str) -> Callable[[Any, LaunchContext], Any]:
        def handle(event: Any, context: LaunchContext) -> Any:
            running.discard(name)
            if event.returncode and not context.is_shutdown:
                failures.append(f"the {name} node ended with status {event.returncode}")
            if failures and not running:
                raise InputError(failures[0])  # only an exception makes launch's own status 1
            if name in graph.survives or context.is_shutdown:
                return None
            return Shutdown(reason=f"the {name} node ended")

        return handle

    shared = {"additional_env": graph.environment, "output": "screen"}
    actions = [LogInfo(msg=_whereabouts(graph))]
    for name in graph.nodes:
        interpreter = graph.interpreters.get(name)
        node = Node(
            package=PACKAGE,
            executable=name,
            arguments=graph.ros_arguments(name),
            prefix=shlex.quote(interpreter) if interpreter else None,
            on_exit=on_exit(name),
            sigterm_timeout=_SECONDS_TO_CLOSE,
            **shared,
        )
        actions.append(node)
    if graph.rviz:
        if not shutil.which("rviz2"):
            raise InputError("rviz:=true needs rviz2, which is not installed")
        layout = ["-d", str(files.shipped("launch") / "grasp.rviz"), *graph.ros_arguments("rviz2")]
        actions.append(Node(package="rviz2", executable="rviz2", arguments=layout, **shared))
    return actions


def _whereabouts(graph: Graph) -> str:
    domain = graph.environment.get("ROS_DOMAIN_ID")
    return f"namespace {graph.namespace}" + f", ROS_DOMAIN_ID={domain}" * bool(domain)
