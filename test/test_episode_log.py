"""Scoring and reporting episodes."""

import json

import numpy as np

from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.recording import episode_report
from grasp_ungraspable.recording.episodes import EpisodeLog, Trace, Track

LABELS = {"simulated": True, "mass": 0.128, "policy": "<script>alert(1)</script>"}


def trace_of(pitches, height=0.09, track="truth"):
    trace, joints = Trace(0.0), panda.PAPER_HOME
    for second, pitch in enumerate(pitches):
        trace.arm.add(second, ArmSample(second, joints, panda.tcp_pose(joints), 0.08))
        T_base_object = poses.pose((0.65, 0, height), poses.from_rotvec((0, pitch, 0)))
        getattr(trace, track).add(second, T_base_object)
        trace.steps[second + 1] = second, 0
    return trace


def test_the_truth_overrules_the_controller():
    log = EpisodeLog(BOX_0, Rig(), LABELS)
    assert not log.add(trace_of([0, 0], height=0.109), 2.0, "").success
    assert log.add(trace_of([0, 0], height=0.111), 2.0, "").success
    aloft = trace_of([0, 0], height=0.2)
    assert not log.add(aloft, 2.0, "a stop request").success
    aloft.lift_ended = True
    assert log.add(aloft, 2.0, "the object is gripped, but still touches the floor").success


def test_on_a_robot_failures_are_classified_from_the_estimate(tmp_path):
    log = EpisodeLog(BOX_0, Rig(), {**LABELS, "simulated": False})
    for pitches in ([0, 0, 0], [0, 0.5, 0], [0, 0.5, 0, 0.5, 0]):
        log.add(trace_of(pitches, track="estimate"), 5.0, "gave up")
    log.write_summary(tmp_path)
    episode_report.write(log, tmp_path)
    results = json.loads((tmp_path / "summary.json").read_text())["results"]
    classes = [result["failure"] for result in results]
    assert classes == ["missing initial contact", "object drops", "repeated rotation"]
    html = (tmp_path / "report.html").read_text()
    assert "0/3" in html and "33.3%" in html and "<script>" not in html


def test_a_turned_box_is_classified_from_the_side_that_faces_the_robot():
    trace, quarter = trace_of([0, 0.5, 0]), poses.from_rotvec((0, 0, np.pi / 2))
    trace.truth.values = [T @ poses.pose(rotation=quarter.T) for T in trace.truth.values]
    trace.R_object_front, trace.grasp = quarter, 2.5
    assert EpisodeLog(BOX_0, Rig(), LABELS).add(trace, 3.0, "gave up").failure == "object drops"


def test_an_endless_episode_takes_bounded_memory():
    track = Track()
    for stamp in np.arange(0, 7200, 0.1):
        track.add(stamp, stamp)
    assert (
        len(track.stamps) <= 3000 and np.abs(np.subtract(track.at([9, 7000]), [9, 7000])).max() < 5
    )
