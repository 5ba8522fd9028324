"""Episodes, and a person's start, stop, reset and release, through the real nodes in lockstep."""

import json
from dataclasses import replace

import numpy as np
import pytest

from grasp_ungraspable.control import lift
from grasp_ungraspable.control.policy import Policy
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.nodes import interface, messages

READY = np.array([0, -1, 0, -3, 0, 2, 1]) * np.pi / 4  # where Franka's examples leave the arm


def parts(run):
    return run.nodes["controller"].sequencer, run.nodes["twin"].twin


def finish(run, service):
    accepted, answer = run.ask(service)
    assert accepted, answer
    assert run.run(60, lambda: not parts(run)[0].busy)


def refusal(run, service):
    accepted, answer = run.ask(service)
    assert not accepted
    return answer


def listen(run, topic):
    heard = []
    run.add_listener().subscribe(topic, heard.append)
    return heard


def test_launching_moves_nothing(twin_run):
    run = twin_run()
    joints = parts(run)[1].state().joints
    run.run(2)
    assert run.nodes["twin"].interlock.T_base_target is None
    assert np.abs(parts(run)[1].state().joints - joints).max() < 1e-4


def test_a_trial_from_far_away_homes_lifts_survives_a_stop_and_releases(twin_run, tmp_path):
    run = twin_run(lambda nodes: None, episodes=1)
    sequencer, twin = parts(run)
    twin.reset(READY)
    run.run(0.5)
    finish(run, interface.START)
    assert sequencer.outcome == "lifted" and twin.clearance > lift.SUCCESS_CLEARANCE
    assert "release" in refusal(run, interface.START)

    height = twin.clearance
    run.ask(interface.STOP)
    assert "reset" in refusal(run, interface.RELEASE)
    finish(run, interface.RESET)
    assert sequencer.phase == "holding" and twin.clearance > height - 0.01
    assert not run.finished  # not with the object in the air

    run.ask(interface.RELEASE)
    assert run.run(20, lambda: twin.state().gripper_moving)
    assert twin.clearance < 0.005
    assert run.run(30, lambda: run.finished)
    assert sequencer.motions.at_home and twin.state().gripper_width > 0.079
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["successes"] == 1
    run.executor.remove_node(run.nodes["trial"])  # spare the report


def test_reset_backs_out_with_a_finger_under_the_box(twin_run):
    run = twin_run()
    sequencer, twin = parts(run)
    run.ask(interface.START)
    assert run.run(30, lambda: twin.T_base_object[2, 2] < np.cos(0.5))
    run.ask(interface.STOP)
    run.run(1)
    assert sequencer.outcome == "failed" and "stop request" in refusal(run, interface.START)
    forces = listen(run, interface.WRENCH)
    finish(run, interface.RESET)
    assert sequencer.phase == "idle" and sequencer.motions.at_home
    assert abs(twin.clearance) < 0.002
    assert max(np.linalg.norm(messages.read_force(force)) for force in forces) < 20


@pytest.mark.parametrize(
    ("service", "frame_rate"), [(interface.RESET, 5), (interface.RESET, 0), (interface.START, 5)]
)
def test_the_hand_does_not_come_down_on_a_box_that_stands_under_it(twin_run, service, frame_rate):
    run = twin_run(lambda nodes: (nodes.pop("trial"), nodes["twin"].update(frame_rate=frame_rate)))
    sequencer, twin = parts(run)
    twin.reset(READY)
    on_end = (0.58, 0, run.nodes["twin"].rig.bin.floor_z + BOX_0.x / 2)
    twin.world.place_object(poses.pose(on_end, poses.from_rotvec((0, np.pi / 2, 0)))[None])
    run.ask(interface.CAMERA_RESET)
    run.run(1.5)
    forces = listen(run, interface.WRENCH)
    finish(run, service)
    assert max(np.linalg.norm(messages.read_force(force)) for force in forces) < 1
    assert twin.state().T_base_tcp[2, 3] > on_end[2] + BOX_0.x / 2
    if service == interface.START:
        assert "where the hand comes down" in sequencer.fault
    else:
        assert sequencer.phase == "idle"


def test_the_nodes_send_the_targets_that_the_library_gives_once_a_period(twin_run):
    run = twin_run()
    sequencer, twin = parts(run)
    deltas, estimates = listen(run, interface.DELTA), listen(run, interface.OBJECT_POSE)
    episode, interlock = Policy.load().start(BOX_0), run.nodes["twin"].interlock
    run.ask(interface.START)
    for step in range(1, 5):
        assert run.run(3, lambda step=step: sequencer.step == step)
        state = twin.state()
        command = episode.step(state.joints, state.T_base_tcp, messages.read_pose(estimates[-1]))
        np.testing.assert_allclose(interlock.T_base_target, command.T_base_target, atol=1e-5)
    np.testing.assert_allclose(np.diff([*map(messages.stamp_of, deltas)]), episode.period)


def test_step_by_step_mode_asks_before_each_motion(twin_run):
    run = twin_run(confirm=True)
    sequencer, twin = parts(run)
    twin.reset(
        kinematics.solve_joints(poses.pose((0, 0, 0.2)) @ panda.tcp_pose(twin.home), twin.home)
    )
    run.run(0.2)
    assert "go home" in run.ask(interface.START)[1]
    questions = []
    while run.run(20, lambda: sequencer.question or not sequencer.busy) and sequencer.busy:
        questions.append(sequencer.question.split()[0])
        target = sequencer.motions.T_base_target
        run.run(1.5 if len(questions) < 4 else 0.2)
        assert sequencer.motions.T_base_target is target and sequencer.motions.joint_target is None
        assert not twin.state().gripper_moving
        assert run.ask(interface.START)[1].startswith("confirmed")
    assert questions == ["back", *["move"] * sequencer.step, "close", "lift"]
    assert sequencer.outcome == "lifted"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda nodes: nodes["controller"].pop("simulated"), "camera is not calibrated"),
        (lambda nodes: nodes["twin"].update(frame_rate=0), "depth is stale"),
        (lambda nodes: nodes["twin"].update(object="4x4x3cm"), "object is lost"),
        (lambda nodes: nodes["twin"].update(home="0,-0.2,0,-2.2,0,2,-2.95"), "joint 7"),
        (lambda nodes: nodes.pop("policy"), "policy is silent"),
        (lambda nodes: nodes.pop("twin"), "arm's state is stale"),
    ],
)
def test_a_start_is_refused_by_name(twin_run, edit, cause):
    run = twin_run(lambda nodes: (nodes.pop("trial"), edit(nodes)))
    assert cause in refusal(run, interface.START)
    assert run.nodes["controller"].sequencer.motions.T_base_target is None


def test_a_half_open_hand_is_not_lowered_onto_a_wall(twin_run):
    run = twin_run(lambda nodes: (nodes.pop("trial"), nodes["twin"].update(frame_rate=0)))
    twin = parts(run)[1]
    twin.reset(READY)
    twin.state = lambda: replace(type(twin).state(twin), gripper_width=0.04)
    run.run(0.2)
    assert "release" in refusal(run, interface.START)
    assert "not over the bin" in refusal(run, interface.RELEASE)


def test_giving_up_is_a_classified_failure_and_the_next_episode_starts(twin_run):
    run = twin_run(lambda nodes: None, episodes=2, autostart=True, seconds=1.0)
    assert run.run(15, lambda: run.finished)
    log = run.nodes["trial"].log
    assert (log.episodes, log.successes, sum(log.failures.values())) == (2, 0, 2)
    assert all("no grasp in 1 s" in result.reason for result in log.results)
    run.executor.remove_node(run.nodes["trial"])


def test_the_truth_reaches_only_the_scoring(twin_run):
    run = twin_run(lambda nodes: None)
    trial = run.nodes["trial"]
    hearers = trial.get_subscriptions_info_by_topic(trial.resolve_topic_name("twin/true_pose"))
    assert [hearer.node_name for hearer in hearers] == ["trial"]


def test_markers_show_the_arm_the_bin_and_the_tracked_object(twin_run):
    run = twin_run(rviz=True)
    heard = listen(run, interface.MARKERS)
    run.run(0.2)
    shown = {marker.ns: marker for marker in heard[-1].markers}
    assert set(shown) == {"arm", "bin", "object"}
    assert shown["object"].pose.position.x == pytest.approx(0.65, abs=0.005)
    assert shown["arm"].mesh_resource.endswith("finger.dae")
