"""Makes frankapy and its ROS interfaces importable: the real ones if installed, else stand-ins.

The stand-in interfaces have only the fields that the driver uses. They are compiled as any ROS
package is, so that the tests run real actions over DDS. That takes a minute, once: run this file
to do it ahead of the tests.
"""

import ctypes
import hashlib
import os
import subprocess
import sys
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_SLOTS = ("trajectory_generator", "feedback_controller", "termination_handler")
_HAND_RESULT = "---; bool success; string error; ---; float64 current_width"
DEFINITIONS = {
    "franka_interface_msgs": {
        "msg/Errors.msg": "bool joint_reflex; bool cartesian_reflex",
        "msg/RobotState.msg": "float64[16] o_t_ee; float64[7] q; float64[7] dq; uint8 robot_mode;"
        "float64[6] o_f_ext_hat_k; Errors last_motion_errors; float64 robot_time; bool is_fresh",
        "msg/FrankaInterfaceStatus.msg": "bool is_ready; string error_description; bool is_fresh",
        "msg/SensorData.msg": "uint8 type; int32 size; uint8[] sensor_data",
        "msg/SensorDataGroup.msg": ";".join(
            f"bool has_{slot}_sensor_data; SensorData {slot}_sensor_data" for slot in _SLOTS
        ),
        "action/ExecuteSkill.action": "uint8 skill_type; string skill_description;"
        + "".join(
            f"uint8 {slot}_type; int32 {slot}_param_data_size; uint8[] {slot}_param_data;"
            for slot in _SLOTS
        )
        + "---; uint64 num_execution_result; ---; uint64 num_execution_feedback",
    },
    "franka_msgs": {
        "msg/GraspEpsilon.msg": "float64 inner 0.005; float64 outer 0.005",
        "action/Move.action": f"float64 width; float64 speed; {_HAND_RESULT}",
        "action/Grasp.action": "float64 width; GraspEpsilon epsilon; float64 speed; float64 force;"
        + _HAND_RESULT,
    },
}
_CMAKE = """
cmake_minimum_required(VERSION 3.20)
project({name})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
# The ROS wheels name the Python headers of the machine that built them.
foreach(package action_msgs builtin_interfaces service_msgs unique_identifier_msgs)
  find_package(${{package}} REQUIRED)
  set_target_properties(${{package}}::${{package}}__rosidl_generator_py
    PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "" INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "")
endforeach()
rosidl_generate_interfaces({name} {files})
ament_package()
"""
_PACKAGE = """<package format="3">
<name>{name}</name><version>0.0.0</version><description>A stand-in</description>
<maintainer email="nobody@example.invalid">Nobody</maintainer><license>MIT</license>
<member_of_group>rosidl_interface_packages</member_of_group>
</package>"""


def build():
    """Compile the interfaces, unless they have been, and return their prefix."""
    key = hashlib.sha256(repr((DEFINITIONS, _CMAKE, sys.prefix, sys.version)).encode()).hexdigest()
    root = Path(__file__).parents[2] / "build" / f"standins-{key[:10]}"
    prefix, done = root / "install", root / "done"
    if done.exists():
        return prefix
    for name, files in DEFINITIONS.items():
        source, out = root / name, root / name / "out"
        for file, fields in files.items():
            (source / file).parent.mkdir(parents=True, exist_ok=True)
            (source / file).write_text("".join(f"{f.strip()}\n" for f in fields.split(";")))
        (source / "CMakeLists.txt").write_text(_CMAKE.format(name=name, files=" ".join(files)))
        (source / "package.xml").write_text(_PACKAGE.format(name=name))
        settings = {
            "CMAKE_PREFIX_PATH": sys.prefix,
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_INSTALL_RPATH": prefix / "lib",
            "Python3_EXECUTABLE": sys.executable,
            "BUILD_TESTING": "OFF",
        }
        for command in (
            ["cmake", "-S", source, "-B", out, *(f"-D{k}={v}" for k, v in settings.items())],
            ["cmake", "--build", out, "--target", "install", "--parallel", "2"],
        ):
            environment = {"AMENT_PREFIX_PATH": sys.prefix, **os.environ}
            run = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert run.returncode == 0, run.stderr[-3000:]
    done.touch()
    return prefix


def _add_to(variable, folder):
    os.environ[variable] = os.pathsep.join(filter(None, (os.environ.get(variable), str(folder))))


@cache
def install():
    """For this process, and for those that it starts."""
    folders = [] if find_spec("frankapy") else [Path(__file__).with_name("client")]
    if not find_spec("franka_interface_msgs"):
        prefix = build()
        folders.append(sysconfig.get_path("purelib", "posix_prefix", {"base": prefix}))
        _add_to("LD_LIBRARY_PATH", prefix / "lib")
        for library in (prefix / "lib").glob("*typesupport_*_c.so"):
            ctypes.CDLL(str(library))  # this process read its library path when it started
    for folder in folders:
        sys.path.append(str(folder))
        _add_to("PYTHONPATH", folder)


if __name__ == "__main__":
    print(build())
