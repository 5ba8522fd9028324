"""Calibrating the camera, the bin and the arm against a twin whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pivots
import pytest

from grasp_ungraspable.calibrate import bin, camera, motions, procedures, surface, twin
from grasp_ungraspable.calibrate.procedures import Procedure
from grasp_ungraspable.calibrate.run import Calibration
from grasp_ungraspable.calibrate.views import View
from grasp_ungraspable.cli.main import main
from grasp_ungraspable.control import paths
from grasp_ungraspable.core import files, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0, Box
from grasp_ungraspable.core.rig import Arm, Bin, Camera, Rig
from grasp_ungraspable.sim.depth import DepthCamera

BINNED = Rig(camera=Camera(mode="nfov_binned"))
TRUTH = twin.hidden_rig(4, BINNED)
MEASURED = replace(BINNED, camera=TRUTH.camera, calibrated={"camera": 0.5})


def view_of(rig, joints=None, **scene):
    joints = motions.viewing_joints(rig.bin)[0] if joints is None else joints
    kinect = DepthCamera(rig, None, arm=surface.solids(), **scene)
    return View.of([kinect.render_metres(joints) for _ in range(10)], kinect.lens, joints, 0.08)


def moved(rig, shift=(0, 0, 0), turn=(0, 0, 0), about=(0, 0, 0)):
    """With its camera shifted, and turned about a point of the base."""
    pivot = poses.pose(about)
    T = pivot @ poses.pose(shift, poses.from_rotvec(turn)) @ poses.inverse(pivot)
    placed = camera.placed(rig.camera, T @ rig.camera.T_base_camera, rig.camera.depth_offset)
    return replace(rig, camera=placed)


def agree(_):
    pass


def test_the_command_recovers_a_hidden_rig(tmp_path, binned_rig):
    before = Rig.load(binned_rig)
    options = ["--twin", "--seed", "7", "--rig", binned_rig, "--out", str(tmp_path)]
    assert main(["calibrate", "arm", "bin", *options]) == 0

    rig, truth = Rig.load(tmp_path / "rig.yaml"), twin.hidden_rig(7, before)
    assert np.allclose(rig.camera.position, truth.camera.position, atol=0.003)
    assert rig.camera.depth_offset == pytest.approx(truth.camera.depth_offset, abs=0.004)
    assert rig.bin.wall_x == pytest.approx(truth.bin.wall_x, abs=0.002)
    assert rig.bin.floor_z == pytest.approx(truth.bin.floor_z, abs=0.002)
    assert np.allclose(rig.arm.friction, truth.arm.friction, rtol=0.1)
    assert rig.arm.delay == pytest.approx(truth.arm.delay, abs=0.006)
    summary = json.loads((tmp_path / "summary.json").read_text())
    parts = summary["parts"]
    assert summary["error_mm"] == max(part["error_mm"] for part in parts.values()) < 2
    assert parts["camera"]["error_degrees"] < 0.3 and parts["arm"]["error_percent"] < 10
    assert (tmp_path / "report.html").read_text().count("<img") == 3
    # Neither the user's files nor a real arm take a simulated result.
    assert Rig.load(binned_rig) == before and not Rig.own_file().exists() and not rig.calibrated


class Person:
    """Guides the arm to a new pose whenever asked, and may knock the camera half way."""

    def __init__(self, knock):
        self.station, self._knock, self._asked = twin.TwinStation(TRUTH, BINNED, 0), knock, 0
        self.station.move = self.station.track = None  # nothing else may move it
        self._rng = np.random.default_rng(1)

    def __call__(self, _):
        if self.station.interlock.mode != "guided":
            return
        joints = motions.viewing_joints(TRUTH.bin)[self._asked] + self._rng.normal(0, 0.04, 7)
        self.station.twin.reset(joints)
        self._asked += 1
        if self._knock and self._asked == 7:
            knocked = moved(TRUTH, shift=(self._knock, 0, 0))
            self.station.camera = DepthCamera(knocked, None, arm=surface.solids())


def test_a_hand_guided_result_replaces_the_rig_and_a_poor_one_does_not(tmp_path):
    kept = tmp_path / "mine.yaml"
    kept.write_text(original := "# by the window\n" + BINNED.to_yaml())

    def calibrate(name, knock):
        person, folder = Person(knock), files.new_run_folder(tmp_path / name, "")
        procedure = Procedure(person.station, person, guided=True)
        Calibration(Rig.load(kept), folder, kept).measure(procedure, ["camera"])

    calibrate("good", knock=0)
    good = Rig.load(kept)
    assert twin.errors("camera", good, TRUTH)["error_mm"] < 2 and good.calibrated["camera"] < 2
    assert (tmp_path / "good" / "rig_before.yaml").read_text() == original

    with pytest.raises(InputError, match=r"not saved: held-out poses are off by"):
        calibrate("poor", knock=0.02)
    assert Rig.load(kept) == good and not (tmp_path / "poor" / "rig.yaml").exists()
    assert "<img" in (tmp_path / "poor" / "report.html").read_text()


def test_a_camera_that_looks_away_is_named():
    away = moved(TRUTH, turn=(0, 0, 2.5), about=TRUTH.camera.position)
    with pytest.raises(InputError, match="saw the arm in 0 of 16 poses"):
        camera.fit([view_of(away)] * 16, BINNED)


@pytest.mark.parametrize("robot", ["panda", "fr3"])
def test_every_tour_is_clear_of_any_likely_bin(robot):
    rng = np.random.default_rng(0)
    for wall_x, floor_z, y in rng.uniform((0.67, 0.0, -0.05), (0.78, 0.13, 0.05), (8, 3)):
        rig = Rig(robot, Bin(wall_x, floor_z, y))
        high, low = motions.viewing_joints(rig.bin), motions.low_joints(rig.bin)
        route = [*high, high[0], *low, *motions.way_up(low[-1], rig.bin), high[0]]
        assert not any(map(paths.obstacle, route, route[1:], [rig] * len(route)))
        between = np.linspace(high[:-1], high[1:], 10)
        assert panda.tcp_pose(between)[..., 2, 3].min() > motions.clear_height(rig.bin) - 0.01


def test_nothing_moves_before_a_yes():
    station = twin.TwinStation(TRUTH, BINNED, 0)
    before = station.watch(0.1)[-1].joints

    def decline(_):
        raise InputError("no")

    for part in ("camera", "arm"):
        with pytest.raises(InputError, match=r"^no$"):
            Procedure(station, decline).run(part, BINNED)
    assert np.abs(station.watch(1)[-1].joints - before).max() < 1e-4


def test_the_arm_moves_slowly_and_stops_on_a_bin_that_is_not_where_the_rig_says():
    station = twin.TwinStation(replace(TRUTH, bin=Bin(floor_z=0.29, wall_height=0.02)), BINNED, 0)
    speeds, watch = [], station.watch

    def spy(seconds):
        samples = watch(seconds)
        speeds.extend(np.abs(sample.velocities).max() for sample in samples)
        return samples

    station.watch = spy
    with pytest.raises(InputError, match="the arm stopped: excess force"):
        Procedure(station, agree).run("camera", BINNED)
    assert 0.1 < max(speeds) < 0.5 and station.interlock.mode == "resting"
    stopped = station.twin.state().T_base_tcp
    station.twin.advance(2)
    assert poses.distance(stopped, station.twin.state().T_base_tcp)[0] < 0.005


def test_a_hand_that_is_turned_a_right_angle_is_refused_at_the_start():
    station = twin.TwinStation(TRUTH, BINNED, 0)
    state, turn = station.twin.state, poses.pose(rotation=poses.from_rotvec((0, 0, np.pi / 2)))
    station.twin.state = lambda: replace(state(), T_base_tcp=state().T_base_tcp @ turn)
    with pytest.raises(InputError, match="90 degrees"):
        Procedure(station, lambda _: pytest.fail("it went on")).run("camera", BINNED)


@pytest.mark.parametrize(
    "true_bin",
    [
        Bin(floor_z=0.085),
        Bin(wall_x=0.76, floor_z=0.012, centre_y=0.03, length=0.55, width=0.44, wall_height=0.08),
    ],
)
def test_the_bin_is_measured_with_a_box_left_in_it(true_bin):
    box = (BOX_0, pivots.resting(BOX_0, bin=true_bin))
    beyond = (Box(0.05, 1, 0.6), poses.pose((0.95, 0, 0.3)))  # the room's wall
    result = bin.fit(view_of(replace(TRUTH, bin=true_bin), clutter=[box, beyond]), MEASURED)
    found = result.rig.bin
    assert not result.poor
    assert np.allclose(
        (found.wall_x, found.floor_z), (true_bin.wall_x, true_bin.floor_z), atol=0.002
    )
    assert np.allclose(list(vars(found).values()), list(vars(true_bin).values()), atol=0.008)


def test_a_sloping_floor_and_a_turned_wall_are_poor_and_no_wall_is_named():
    view, wall = view_of(TRUTH), (TRUTH.bin.wall_x, 0, TRUTH.bin.floor_z)
    assert "floor is" in bin.fit(view, moved(MEASURED, turn=(0.05, 0, 0), about=wall)).poor
    turned = bin.fit(view, moved(MEASURED, turn=(0, 0, 0.05), about=wall))
    assert "wall is" in turned.poor
    assert turned.details["wall_turn_degrees"] == pytest.approx(np.degrees(0.05), abs=0.3)
    with pytest.raises(InputError, match="does not see the inside of the bin's far wall"):
        bin.fit(view_of(TRUTH, walls=False), MEASURED)


def test_an_unmeasured_camera_pose_is_checked_against_the_arm_before_the_bin_is():
    procedure = Procedure(twin.TwinStation(TRUTH, BINNED, 0), agree)
    typed_in = replace(MEASURED, calibrated={})
    assert procedure.run("bin", typed_in).rig.calibrated.keys() == {"camera", "bin"}
    with pytest.raises(InputError, match=r"puts the arm 2\d mm from where it is"):
        procedure.run("bin", moved(typed_in, shift=(0.018, 0, 0.018)))
    with pytest.raises(InputError, match="run `calibrate camera` first"):
        procedure.run("bin", moved(typed_in, turn=(0, 0, 0.5)))


@pytest.mark.parametrize(("friction", "low", "high"), [(1, 1, 1), (4, 1.1, 1.6)])
def test_the_action_scale_moves_only_for_an_arm_unlike_those_in_training(
    friction, low, high, monkeypatch
):
    monkeypatch.setattr(procedures, "STEPS", 20)
    arm = Arm(friction=tuple(friction * np.array(panda.JOINT_FRICTION)))
    station = twin.TwinStation(replace(BINNED, arm=arm), BINNED, 0)
    result = Procedure(station, agree, guided=True).run("arm", BINNED)
    assert not result.poor and low <= result.rig.arm.action_scale <= high


def test_jittering_stamps_and_noisy_velocities_still_fit(monkeypatch):
    monkeypatch.setattr(procedures, "STEPS", 20)
    station, rng = twin.TwinStation(TRUTH, BINNED, 0), np.random.default_rng(0)
    watch = station.watch
    station.watch = lambda seconds: [
        replace(
            s, stamp=s.stamp + rng.uniform(-0.01, 0.01), velocities=rng.normal(s.velocities, 0.003)
        )
        for s in watch(seconds)
    ]
    result = Procedure(station, agree, guided=True).run("arm", BINNED)
    assert not result.poor and twin.errors("arm", result.rig, TRUTH)["error_percent"] < 5


def test_stamps_that_run_at_another_pace_than_the_robot_are_refused(monkeypatch):
    monkeypatch.setattr(procedures, "STEPS", 5)
    station = twin.TwinStation(TRUTH, BINNED, 0)
    advance = station.twin.world.advance
    station.twin.world.advance = lambda seconds: advance(2 * seconds)
    with pytest.raises(InputError, match=r"move (1\.9|2\.0)\d times as far"):
        Procedure(station, agree, guided=True).run("arm", BINNED)


def test_an_arm_that_does_not_obey_the_impedance_law_is_poor(monkeypatch):
    monkeypatch.setattr(procedures, "STEPS", 20)
    station = twin.TwinStation(BINNED, BINNED, 0)
    track, rng = station.twin.set_target, np.random.default_rng(0)
    station.twin.set_target = lambda T: track(poses.pose(rng.normal(0, 0.005, 3)) @ T)
    assert "misses held-out steps" in Procedure(station, agree, guided=True).run("arm", BINNED).poor


def test_the_example_rigs_load_and_no_real_arm_would_accept_them():
    rigs = [Rig.load(path) for path in files.shipped("calibration").glob("*.yaml")]
    assert Rig() in rigs and len(rigs) > 1 and not any(rig.calibrated for rig in rigs)
