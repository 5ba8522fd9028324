from pathlib import Path

from setuptools import find_packages, setup

NAME = "grasp_ungraspable"
ROS_PACKAGES = ("diagnostic-msgs", "geometry-msgs", "sensor-msgs", "std-srvs", "visualization-msgs")
ROS_BUILD_PACKAGES = (
    *(f"ament-cmake-{p}" for p in ("gmock", "gtest", "include-directories", "pytest", "ros")),
    *("ament-cmake", "ament-package", "python-cmake-module"),
    *("rosidl-core-generators", "rosidl-default-generators"),
)


def shared(*folders):
    """Install each folder's files under share/, where ROS and `core.files.shipped` look."""
    paths = sorted(path for folder in folders for path in Path(folder).rglob("*"))
    return [
        (f"share/{NAME}/{path.parent}", [str(path)])
        for path in paths
        if path.is_file() and path.suffix != ".pyc"
    ]


setup(
    name=NAME,
    version="0.1.0",
    description="Pick up a flat, wide object with a Franka Panda by pivoting it against a wall",
    license="MIT",
    python_requires=">=3.10",  # ROS 2 Humble's, which frankapy needs
    packages=find_packages(include=[f"{NAME}*"]),
    package_data={NAME: ["py.typed", "nodes/*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"lib/{NAME}", [str(path) for path in sorted(Path("libexec").glob("*"))]),
        *shared("launch", "policies", "calibration"),
    ],
    install_requires=[
        "example-robot-data>=4,<7",
        "matplotlib>=3.7,<4",
        "mcap>=1.5,<2",
        "mujoco>=3.17,<5",
        "numba>=0.60,<0.70",
        "numpy>=1.24,<3",
        "onnxruntime>=1.17,<2",
        "open3d-cpu>=0.20,<0.21",
        "pillow>=9.1,<15",
        "pydantic>=2.5,<3",
        "rosbags>=0.10.10,<0.12",
        "ruamel.yaml>=0.17,<0.20",
        "scipy>=1.11,<2",
        "threadpoolctl>=3.1,<4",
        "tqdm>=4.60,<5",
        "trimesh>=4.6,<6",
        "vhacdx>=0.0.9,<0.2",
        "zstandard>=0.20,<1",
    ],
    extras_require={
        "ros": [
            "ros-jazzy-rclpy[fastrtps]==7.1.6",
            *(f"ros-jazzy-{p}==5.3.6" for p in ROS_PACKAGES),
        ],
        "train": ["torch>=2.11,<3", "onnx>=1.16,<2", "gymnasium>=1.1,<2", "tensorboard>=2.16,<3"],
        "kinect": [
            "pyk4a-bundle==1.5.0.1; python_version >= '3.13'",  # needs glibc 2.38: not Humble's
            "pyk4a-bundle==1.5.0; python_version < '3.13'",
            "numpy<2; python_version < '3.13'",
        ],
        "frankapy": ["autolab-core>=1.1,<2", "numba", "numpy-quaternion", "numpy<2"],
        "franky": ["franky-control>=2,<3"],
        "cluster": ["ray>=2.40,<3"],
        "test": [
            "stable-baselines3",
            "psutil",
            "pytest",
            "pyyaml",
            "setuptools>=70.1",
            "ruff",
            "mypy",
            "import-linter",
        ],
        "test-drivers": [  # franky's simulator, and what compiles the frankapy stand-in's messages
            "franky-control==2.0.0",
            "franky-sim==1.0.4",
            "catkin-pkg",
            *(f"ros-jazzy-{p}" for p in ROS_BUILD_PACKAGES),
        ],
    },
    entry_points={"console_scripts": [f"grasp-ungraspable = {NAME}.cli.main:main"]},
)
