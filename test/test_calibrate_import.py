"""Importing easy_handeye's pose of the colour camera."""

import json

import bags
import numpy as np
import pytest
from bags import refusal

from grasp_ungraspable.cli.main import main
from grasp_ungraspable.core import files, poses
from grasp_ungraspable.core.rig import Rig

T_COLOUR_DEPTH = poses.pose((-0.032, -0.002, 0.004), poses.from_rotvec((-0.1, 0, 0)))
T_BASE_COLOUR = bags.T_BASE_CAMERA @ poses.inverse(T_COLOUR_DEPTH)


def handeye(path, second=False, **changes):
    position = dict(zip("xyz", T_BASE_COLOUR[:3, 3].tolist(), strict=True))
    turn = dict(zip("xyzw", poses.to_quaternion(T_BASE_COLOUR).tolist(), strict=True))
    frames = {"robot_base_frame": "panda_link0", "tracking_base_frame": "rgb_camera_link"}
    pose = {"transformation": position | {f"q{axis}": value for axis, value in turn.items()}}
    if second:
        pose = {"transform": {"translation": position, "rotation": turn}}
    path.write_text(json.dumps({"parameters": frames | changes, **pose}))
    return path


@pytest.fixture
def device(tmp_path):
    messages = bags.Messages()
    edges = (
        ("body", "depth_camera_link", np.eye(4)),
        ("body", "rgb_camera_link", poses.inverse(T_COLOUR_DEPTH)),
    )
    return bags.write_mcap(tmp_path / "tf.mcap", messages.tf(*edges))


@pytest.fixture
def command(tmp_path):
    rig = ["--rig", tmp_path / "mine.yaml", "--out", tmp_path / "out"]
    return lambda *more: [str(word) for word in ("calibrate", "camera", *rig, "--import", *more)]


@pytest.mark.parametrize("second", [False, True])
def test_a_colour_pose_becomes_the_depth_camera_s(second, command, device, tmp_path):
    assert main(command(handeye(tmp_path / "h.yaml", second), "--device", device)) == 0
    rig = Rig.load(tmp_path / "mine.yaml")
    assert np.allclose(rig.camera.T_base_camera, bags.T_BASE_CAMERA, atol=1e-5)
    assert not rig.calibrated and (tmp_path / "out" / "report.html").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "is the pose of rgb_camera_link, not of the depth camera: give --device"),
        ({"eye_on_hand": True}, "a camera on the hand"),
        ({"robot_base_frame": "table"}, "in table, not in panda_link0"),
    ],
)
def test_what_cannot_be_converted_is_refused(changes, message, command, tmp_path, capsys):
    assert message in refusal(capsys, *command(handeye(tmp_path / "h.yaml", **changes)))
    assert not (tmp_path / "mine.yaml").exists()


def test_an_import_does_not_replace_a_measured_camera(command, device, tmp_path, capsys):
    measured = Rig(calibrated={"camera": 0.8})
    measured.save(tmp_path / "mine.yaml")
    arguments = command(handeye(tmp_path / "h.yaml"), "--device", device)
    assert "is measured to 0.8 mm" in refusal(capsys, *arguments)
    assert Rig.load(tmp_path / "mine.yaml") == measured


@pytest.mark.parametrize("name", ["pyk4a_calibration.json", "pyk4a_recording.mkv"])
def test_the_paper_s_pose_is_converted_with_a_real_kinect_s_extrinsics(name, command, tmp_path):
    paper = files.outside_data("paper_rig/easy_handeye_eye_on_base.yaml")
    kinect = files.outside_data(f"kinect/{name}")
    if paper is None or kinect is None:
        pytest.skip(f"{files.DATA_VARIABLE} does not name a folder with the paper's rig")
    assert main(command(paper, "--device", kinect)) == 0
    T_base_colour = poses.from_quaternion(
        (0.3553, -0.4429, 0.2941), (-0.7604, 0.2111, -0.2427, 0.5643)
    )
    T_base_depth = Rig.load(tmp_path / "mine.yaml").camera.T_base_camera
    metres, radians = poses.distance(T_base_colour, T_base_depth)
    assert metres == pytest.approx(0.032, abs=0.001) and 4.5 < np.degrees(radians) < 6.5
    assert T_base_depth[2, 2] < T_base_colour[2, 2]  # depth looks lower than colour
