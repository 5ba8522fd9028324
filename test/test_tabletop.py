"""The tabletop tasks: their physics, camera, ranges and rules."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from grasp_ungraspable.control.adaptive import view
from grasp_ungraspable.core import poses
from grasp_ungraspable.learning.rma import judging
from grasp_ungraspable.sim.tabletop import faucet_shapes, items, models, pinches, sets, variation
from grasp_ungraspable.sim.tabletop.faucet import Faucet
from grasp_ungraspable.sim.tabletop.peg import Peg
from grasp_ungraspable.sim.tabletop.pick import Pick

FEW = {
    Pick: lambda: sets.generated()[:6],
    Faucet: lambda: [*faucet_shapes.generated()[:3], *faucet_shapes.generated()[39:45]],
    Peg: lambda: Peg.default_items()[0],
}


def begin(kind, n=6, ranges=None, threads=1, things=None):
    draw = variation.Variation(ranges=kind.training_ranges if ranges is None else ranges).draw
    task = kind(n, things or FEW[kind](), draw, seed=0, threads=threads)
    task.reset(task.all, task.all % len(task.names))
    return task


def follow_the_expert(task, steps):
    for _ in range(steps):
        step = task.step(task.all, task.reveal(task.all)[1])
    return step


def block(*size):
    return items.centred("block", "box", [items.box((0, 0, 0), size)], 1000)


@pytest.mark.parametrize("kind", FEW)
def test_the_expert_does_the_task_and_an_idle_arm_does_not(kind):
    task = begin(kind, 12)
    outcomes = list(judging.run(task, judging.driver(None, task), 12, 100))
    assert sum(outcome.success for outcome in outcomes) >= 9
    idle = list(judging.run(task, lambda ids: np.zeros((len(ids), 7)), 12, 10))
    assert [(o.success, o.steps, o.diverged) for o in idle] == [(False, 10, False)] * 12


@pytest.mark.parametrize("kind", FEW)
def test_a_seed_repeats_on_any_number_of_threads(kind):
    one, two = begin(kind), begin(kind, threads=2)
    assert (follow_the_expert(one, 15).reward == follow_the_expert(two, 15).reward).all()
    assert (one.bench.T_base_object == two.bench.T_base_object).all()


@pytest.mark.parametrize("kind", FEW)
def test_the_depth_image_is_what_mujoco_casts_on_the_scaled_model(kind):
    task = begin(kind, ranges=variation.TEST)
    follow_the_expert(task, 8)
    for i, depth in enumerate(task.sense(task.all, depth=True).depth):
        model = task.bench._batch.get_model(i)
        data = mujoco.MjData(model)
        data.qpos, data.mocap_pos, data.mocap_quat = (
            task.bench._batch.bind(name)[i] for name in ("qpos", "mocap_pos", "mocap_quat")
        )
        model.geom_group[np.isin(model.geom_bodyid, range(1, model.body("hand").id + 1))] = 1
        model.geom_size[model.geom("table").id, :2] = 0  # without edges
        mujoco.mj_kinematics(model, data)
        T = task.bench.T_base_tcp[i] @ view.T_TCP_CAMERA
        rays = (np.indices((32, 32))[::-1].reshape(2, -1).T - 15.5) / view.FOCAL
        groups, eye = np.array([1, 0, 0, 0, 0, 0], np.uint8), T[:3, 3].copy()
        cast = [
            mujoco.mj_ray(model, data, eye, T[:3, :3] @ (*ray, 1), groups, 1, -1, None)
            for ray in rays
        ]
        assert np.mean(np.abs(cast - depth.ravel()) < 2e-4) > 0.99
        assert view.describe(task.sense(np.array([i]), True)).shape == (1, view.SIZE)


@pytest.mark.parametrize("index", [2, 4])
def test_every_number_of_a_varied_model_is_as_if_compiled_at_that_size(index):
    """So a MuJoCo that keeps another copy of a mesh, which `vary` would miss, fails here."""
    item = sets.generated()[index]
    large = replace(item, hulls=tuple(2 * hull for hull in item.hulls))  # which rounds alike
    room = models.room_for([item], models.FAST)
    base, wanted = (models.compile_model(each, models.FAST, room) for each in (item, large))
    varied, wanted = (
        models.vary(model, mujoco.MjData(model), scale, 0.3, 0.7)
        for model, scale in ((base, 2), (wanted, 1))
    )
    arrays = [name for name in dir(wanted) if isinstance(getattr(wanted, name), np.ndarray)]
    floats = [name for name in arrays if getattr(wanted, name).dtype.kind == "f"]
    differing = {k for k in floats if not np.allclose(getattr(varied, k), getattr(wanted, k))}
    assert "mesh_vert" in floats and differing <= {"mesh_pos"}  # which only the compiler reads


def test_the_test_ranges_are_table_2s_and_noise_is_one_offset_for_an_episode():
    for name, (low, high) in variation.TRAINING.items():
        widened = (low * (0.8 if low > 0 else 1.2), high * 1.2)
        assert variation.TEST[name] == pytest.approx(widened)
    task, errors = begin(Pick, 64, variation.TEST), []
    for _ in range(2):
        follow_the_expert(task, 2)
        sensed, bench = task.sense(task.all), task.bench
        shift = (sensed.T_base_object - bench.T_base_object)[:, :3, 3]
        turn = poses.to_rotvec(poses.inverse(bench.T_base_object) @ sensed.T_base_object)
        errors.append(
            [shift / 0.006, turn / np.radians(12), (sensed.joints - bench.joints) / 0.006]
        )
    for first, second in zip(*errors, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-9)
        assert 0.9 < first.max() <= 1 and -1 <= first.min() < -0.9


def test_an_object_has_its_whole_mass_and_is_disturbed_only_when_grasped():
    ranges = {"scale": (1.2, 1.2), "density": (3, 3), "force": (2, 2)}
    task = begin(Pick, 16, ranges, things=[block(0.04, 0.04, 0.05)])
    mass, pushes = 0.08 * 1.2**3 * 3, task.bench._batch.bind("xfrc_applied")
    assert task.bench._batch.get_model(0).body("object").mass == pytest.approx(mass)
    follow_the_expert(task, 4)
    assert not pushes.any()
    follow_the_expert(task, 20)
    assert np.linalg.norm(pushes[:, -1], axis=1).max() == pytest.approx(2 * mass, rel=0.4)


def test_a_pick_needs_the_goal_within_25_mm_and_a_still_arm():
    task = begin(Pick, 4)
    task.T_base_goal[:, :3, 3] = task.bench.T_base_object[:, :3, 3]
    task.T_base_goal[:, 0, 3] += 0.024, 0.026, 0, 0
    task.bench.velocities[:, 6] = 0, 0, 0.19, -0.21
    assert task._score(task.all)[1].tolist() == [True, False, True, False]


def test_a_peg_has_3_mm_of_clearance_at_any_scale_and_must_go_nearly_half_way():
    task = begin(Peg, 4, variation.TEST)
    bench, (length, radius) = task.bench, task._halves(task.all)
    holes = [item.fixture[1][:, 1].min() for item in bench.items] * bench.scale
    np.testing.assert_allclose(holes - radius, 0.003)
    heads = np.array(
        [(-0.014, 0, 0), (-0.016, 0, 0), (0, 0, holes[2] - 1e-3), (0, holes[3] + 1e-3, 0)]
    )
    bench.T_base_object[:] = bench.T_base_fixture @ poses.pose(heads - np.outer(length, (1, 0, 0)))
    assert task._score(task.all)[1].tolist() == [True, False, True, False]


def test_a_faucet_must_pass_nine_tenths_of_its_travel():
    task = begin(Faucet, 2)
    task.bench.angle[:] = [item.hinge.travel for item in task.bench.items] * np.array([0.89, 0.91])
    assert task._score(task.all)[1].tolist() == [False, True]


def test_there_are_sixty_faucets_of_the_papers_size_and_layouts():
    names = [item.name for item in faucet_shapes.generated()]
    assert sorted(names.count(name) for name in set(names)) == [1] * 39 + [2] * 21
    for item in faucet_shapes.generated():
        whole = np.concatenate([item.vertices, *item.fixture])
        assert np.ptp(whole, axis=0).max() == pytest.approx(0.3)


def test_the_best_pinch_is_across_the_narrow_side_and_a_large_cube_has_none():
    turn = poses.from_rotvec((0, 0, np.pi / 6))
    at, closing, cost = pinches.plan(block(0.15, 0.04, 0.05), 1.0, turn)
    assert abs(closing[cost.argmin()] @ turn[:, 1]) > 0.99
    assert np.linalg.norm(at[cost.argmin()]) < 0.006
    assert pinches.fits(block(0.2, 0.2, 0.03), 1.0)  # on its edge
    assert not pinches.fits(block(0.1, 0.1, 0.1), 1.0)


def test_a_diverged_simulation_is_a_failure_and_spares_the_others():
    task = begin(Pick)
    task.bench._qvel[2, 0] = np.nan
    step = follow_the_expert(task, 1)
    assert np.flatnonzero(step.diverged).tolist() == [2] and np.isfinite(step.reward).all()
    task.reset(np.array([2]))
    assert not follow_the_expert(task, 1).diverged.any()
