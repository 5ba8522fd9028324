import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from grasp_ungraspable import Bin, Box, Policy, Rig
from grasp_ungraspable.cli.main import main
from grasp_ungraspable.control import observation, policy
from grasp_ungraspable.control.selection import select
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import grasps
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.learning import adr, export, job, presets
from grasp_ungraspable.learning.collector import Collector
from grasp_ungraspable.learning.job import Job
from grasp_ungraspable.learning.recipe import Learner
from grasp_ungraspable.learning.replay import Replay, Rollout, to_rows
from grasp_ungraspable.learning.sac import Sac
from grasp_ungraspable.learning.training import Trainer
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.randomization import TABLE_3, Distribution
from grasp_ungraspable.sim.task import HIDDEN_SIZE, Task

TINY = (
    *("environments=8", "episode_seconds=4", "warm_up=32", "validation_episodes=2"),
    *("learner.actor_layers=[8]", "learner.critic_layers=[8]", "learner.batch=16"),
    *("learner.updates_per_step=0.25", "learner.capacity=1000"),
)
UNGUIDED = 10**9  # steps, after which no script steers
TINY_FLAGS = [word for setting in TINY for word in ("--set", setting)]


def collector(name, *changes):
    preset = presets.resolve(name, None, [*TINY, *changes])
    distribution = Job(preset).distribution()
    return Collector(
        preset, distribution, adr.Curriculum(distribution, {}), np.random.SeedSequence(0), 1
    )


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("terminal", [True, False])
def test_returns_look_ahead_and_stop_at_the_episodes_end(terminal):
    rollout = Rollout(np.arange(4.0)[:, None], np.zeros((3, 1)), np.array([1.0, 2, 4]), terminal)
    carried = [0.25, 0, 0] if terminal else [0.25, 0.25, 0.5]
    expected = np.column_stack([[0, 1, 2], [0, 0, 0], [2, 3, 3], [2, 4, 4], carried])
    np.testing.assert_allclose(to_rows(rollout, 0.5, 2), expected)


def test_sac_finds_the_best_action_of_a_bandit():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    sac = Sac(Learner((32,), (32, 32), 5e-3, 5e-3, averaging=1), Control(history=0), hidden=0)
    cue, action = rng.uniform(-1, 1, (500, 128, 1)), rng.uniform(-1, 1, (500, 128, 3))
    state, reward = cue * np.eye(sac.observed)[0], -30 * (action[..., :1] - cue / 2) ** 2
    sac.learn(np.concatenate([state, action, state, reward, 0 * reward], axis=2))
    best = sac.exploit(np.outer((-0.8, 0.8), np.eye(sac.observed)[0]))[:, 0]
    np.testing.assert_allclose(best, (-0.4, 0.4), atol=0.15)


def test_an_adaptive_actor_acts_on_what_only_its_older_history_shows(tmp_path):
    torch.manual_seed(0)
    rng, control = np.random.default_rng(0), Control(history=4)
    rates = {"actor_rate": 5e-3, "critic_rate": 5e-3, "averaging": 1}
    learner = Learner((32,), (32, 32), hidden_state=True, estimator_layers=(16,), **rates)
    sac, layout = Sac(learner, control, hidden=1), observation.layout(control)
    oldest = np.eye(sac.observed)[-1 - layout["grasp"] - layout["tcp_from_grasp"]]
    hidden, action = rng.uniform(-1, 1, (600, 128, 1)), rng.uniform(-1, 1, (600, 128, 3))
    state = np.concatenate([hidden * oldest, hidden], axis=2)
    reward = -30 * (action[..., :1] - hidden / 2) ** 2
    sac.learn(np.concatenate([state, action, state, reward, 0 * reward], axis=2))
    seen = np.outer((-0.8, 0.8), oldest).astype(np.float32)
    exported = policy.open_graph(export.to_graph(sac), "", {"observation": seen[:1]}, 3)
    assert [given.name for given in exported.get_inputs()] == ["observation"]
    (action,) = exported.run(["action"], {"observation": seen})
    np.testing.assert_allclose(action, sac.exploit(seen), atol=1e-5)
    np.testing.assert_allclose(action[:, 0], (-0.4, 0.4), atol=0.15)


def test_adapting_begins_with_the_plain_policys_actions():
    plain, preset = Policy.load("plain"), presets.resolve("default")
    sac = Sac(preset.learner, preset.control, HIDDEN_SIZE)
    export.start_from(sac, "plain")
    tasks = [Task(4, control, Distribution()) for control in (plain.spec.control, preset.control)]
    short, long = (task.reset(task.all) for task in tasks)
    for _ in range(4):
        action = plain.act(short)
        np.testing.assert_allclose(sac.exploit(long), action, atol=1e-4)
        short, long = (task.step(task.all, action).observation for task in tasks)


def test_the_shipped_estimator_tells_heavy_motors_from_light_ones():
    preset, ranges = presets.resolve("default"), {"motor_inertia": (0, 1)}
    export.start_from(sac := Sac(preset.learner, preset.control, HIDDEN_SIZE), "default")
    task = Task(48, preset.control, Distribution(ranges=ranges), scene.STICKING)
    seen = task.reset(task.all)
    for _ in range(5):
        seen = task.step(task.all, sac.exploit(seen)).observation
    estimate = sac.estimator(torch.from_numpy(seen))[:, -HIDDEN_SIZE:].numpy()
    assert np.corrcoef(estimate[:, 5], task.conditions.armature[:, 0])[0, 1] > 0.9


def test_emphases_narrow_whole_episodes_and_stay_within_the_ranges():
    ranges = {"mass": (0.1, 0.3), "gap": (0, 0.1)}
    heavy_and_near = {"mass": (0.29, 2), "gap": (0, 0), "yaw": (0.3, 0.3)}
    drawn = Distribution(ranges=ranges, emphases=[heavy_and_near]).draw(
        np.random.default_rng(0), 400
    )
    near = drawn.gap == 0
    assert 0.4 < near.mean() < 0.6 and drawn.mass[near].min() >= 0.29 > drawn.mass[~near].min()
    assert drawn.mass.max() <= 0.3 and not drawn.yaw.any()


def test_a_users_object_and_bin_override_the_emphases():
    rig = Rig(bin=Bin(wall_x=0.66))
    made = job.make(presets.resolve("default"), 0, rig, "19x20x5cm", None, "")
    drawn = made.distribution().draw(np.random.default_rng(0), 300)
    assert np.mean(drawn.extent[:, 0] > 0.186) > 0.25 and np.mean(drawn.wall_x < 0.679) > 0.25


def test_a_run_resumes_without_the_policy_that_it_started_from(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    flags = ["nominal", "--steps", "16", *TINY_FLAGS]
    assert main(["train", *flags, "--out", str(first)]) == 0
    assert main(["train", *flags, "--set", f"start_from={first}", "--out", str(second)]) == 0
    shutil.rmtree(first)
    assert main(["train", "--resume", "--steps", "32", "--out", str(second)]) == 0
    assert summary(second)["steps"] == 32


def test_forty_percent_of_the_papers_batches_have_goals_that_were_reached():
    paper, rng = collector("paper"), np.random.default_rng(0)
    harvest = [paper.step(rng.uniform(-1, 1, (8, 3)), UNGUIDED) for _ in range(8)][-1]
    assert len(harvest.relabelled) == 8
    for real, relabelled in zip(harvest.real, harvest.relabelled, strict=True):
        np.testing.assert_allclose(relabelled[:, :14], real[:, :14])  # all but the goal is kept
        np.testing.assert_allclose(relabelled[-1, -8:-2], 0, atol=1e-4)  # the last step gets there
        assert relabelled[-1, -2] > real[-1, -2]
    replay = Replay(10, 1, presets.resolve("paper").learner.hindsight)
    replay.real.add(np.zeros((5, 1)))
    replay.relabelled.add(np.ones((5, 1)))
    assert replay.sample(rng, 3, 100).mean() == pytest.approx(0.4)


@pytest.mark.parametrize("speed", [np.nan, 1e12])
def test_a_diverged_simulation_is_counted_reset_and_never_replayed(speed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to the working folder
    rows, still = collector("nominal"), np.zeros((8, 3))
    rows.step(still, UNGUIDED)
    rows.task.world.shove_object(np.full(6, speed), np.array([3]))
    harvests = [rows.step(still, UNGUIDED) for _ in range(5)]
    assert [h.diverged for h in harvests] == [1, 0, 0, 0, 0]
    assert [len(h.real) for h in harvests] == [0, 0, 7, 0, 1]
    assert all(np.abs(episode).max() < 100 for h in harvests for episode in h.real)


@pytest.mark.parametrize(("chance", "least", "most"), [(0, 0, 0), (0.9, 5, 8)])
def test_failed_conditions_are_run_again(chance, least, most):
    rows = collector("adr", f"repeat_failures={chance}")
    before = rows.task.conditions.mass.copy()
    assert [rows.step(np.zeros((8, 3)), UNGUIDED) for _ in range(4)][-1].successes == [False] * 8
    assert least <= np.sum(rows.task.conditions.mass == before) <= most


def test_adr_moves_one_boundary_at_a_time_after_five_good_scores_in_a_row():
    curriculum = adr.Curriculum(Distribution(ranges=TABLE_3), presets.resolve("adr").growth)
    drawn = curriculum.draw(np.random.default_rng(0), 400)
    assert 0.4 < np.mean(drawn.probe >= 0) < 0.6 and np.all(drawn.extent == BOX_0.size)
    for success in [True] * 40 + [False] * 10 + [True] * 49:
        curriculum.record(1, success)
    assert curriculum.ranges["size_x"] == (0.15, 0.15)
    curriculum.record(1, True)
    assert curriculum.ranges["size_x"] == pytest.approx((0.15, 0.16))
    for probe in list(range(len(curriculum.boundaries))) * 150:
        curriculum.record(probe, True)
    for name, final in TABLE_3.items():
        assert curriculum.ranges[name] == pytest.approx(final)


def test_grasps_are_selected_by_pose_or_by_value():
    task = Task(1, presets.resolve("spatial").control, Distribution(ranges={"home_noise": (0, 0)}))
    observation, numbers = task.reset(task.all), np.array([[0.5, 1.5, 2.0]])
    candidates = grasps.box_grasp(BOX_0.size, numbers), np.full((1, 3), 0.05)
    best, aimed = select(task.pilot, task.all, observation, candidates, "pose", None)
    assert best == 1
    np.testing.assert_allclose(aimed, observation, atol=1e-6)
    best, _ = select(task.pilot, task.all, observation, candidates, "value", lambda o: o[:, -17])
    assert best == 2  # that feature is the grasp's y
    np.testing.assert_allclose(task.pilot.T_object_grasp[0], candidates[0][0, 2])


def test_the_same_seed_and_steps_give_the_same_policy_on_any_number_of_threads(tmp_path):
    def train(seed, threads):
        preset = presets.resolve("adr", None, [*TINY, "steps=200"])
        trainer = Trainer(Job(preset, seed), tmp_path, threads)
        assert trainer.run().updates > 20
        return trainer, (tmp_path / "policy.onnx").read_bytes()

    other, first, (trainer, second) = train(1, 1)[1], train(0, 1)[1], train(0, 3)
    assert first == second != other
    observations = (
        np.random.default_rng(0).normal(size=(5, trainer.sac.observed)).astype(np.float32)
    )
    exported = Policy.load(tmp_path).act(observations)
    np.testing.assert_allclose(exported, trainer.sac.exploit(observations), atol=1e-6)


@pytest.mark.parametrize("name", ["paper", "spatial", "grasps", "plain", "default", "scans"])
def test_each_preset_trains_into_a_policy_with_a_report(name, tmp_path):
    assert (
        main(
            [
                "train",
                name,
                "--steps",
                "100",
                *TINY_FLAGS,
                "--set",
                "start_from=''",
                "--out",
                str(tmp_path),
            ]
        )
        == 0
    )
    control = Policy.load(tmp_path).spec.control
    assert control.period == 1.0 and control.translation > 0.03
    assert summary(tmp_path)["updates"] > 0 and "<img" in (tmp_path / "report.html").read_text()
    assert list((tmp_path / "tensorboard").glob("events.*"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(tmp_path, stop):
    flags = [
        *TINY_FLAGS,
        "--set",
        "checkpoint_seconds=0.2",
        "--set",
        "patience=0",
        "--out",
        str(tmp_path),
    ]
    command = [sys.executable, "-m", "grasp_ungraspable", "train", "nominal", *flags]
    with subprocess.Popen(command) as run:
        while not (tmp_path / "checkpoint.pt").exists():
            assert run.poll() is None
            time.sleep(0.05)
        run.send_signal(stop)
    assert run.returncode == (130 if stop == signal.SIGINT else -stop)
    before = Trainer.resume(tmp_path, 1).progress
    assert main(["train", "nominal", *flags]) == 2  # it would overwrite the run
    assert main(["train", "adr", *flags, "--resume"]) == 2
    assert main(["train", "nominal", *flags, "--resume", "--steps", str(before.steps + 80)]) == 0
    assert summary(tmp_path)["steps"] == before.steps + 80
    assert Policy.load(tmp_path).spec.steps > 0


def test_a_stored_version_1_checkpoint_resumes(tmp_path):
    trainer = Trainer.resume(Path(__file__).parent / "samples" / "checkpoint-v1", 1)
    trainer.folder, before = tmp_path, replace(trainer.progress)
    trainer.job = replace(trainer.job, preset=replace(trainer.job.preset, steps=before.steps + 8))
    assert trainer.run().updates > before.updates > 0


def test_fine_tuning_starts_from_the_shipped_policy_and_covers_the_object(tmp_path):
    flags = ["--steps", "1", "--set", "validation_episodes=8", "--set", "environments=2"]
    assert main(["train", "--object", "20x20x5cm", *flags, "--out", str(tmp_path)]) == 0
    tuned = Policy.load(tmp_path)
    observations = np.ones((1, sum(tuned.spec.observation.values())), np.float32)
    np.testing.assert_allclose(tuned.act(observations), Policy.load().act(observations), atol=1e-6)
    assert tuned.start(Box(0.2, 0.2, 0.05)).period == 1.0


def test_evaluate_counts_lifts_and_refusals(tmp_path):
    assert main(["evaluate", "nominal", "--episodes", "5", "--out", str(tmp_path / "a")]) == 0
    result = summary(tmp_path / "a")
    assert (result["episodes"], result["successes"]) == (5, 5)
    assert 5 < result["peak_force_newtons"] < 120 and result["joint_limits_reached"] == 0
    (tmp_path / "far.yaml").write_text("version: 1\nbin: {wall_x: 0.85}")
    flags = ["--episodes", "3", "--rig", str(tmp_path / "far.yaml"), "--out", str(tmp_path / "b")]
    assert main(["evaluate", "nominal", *flags]) == 0
    result = summary(tmp_path / "b")
    assert (result["episodes"], result["successes"], result["failures"]["refused"]) == (3, 0, 3)


@pytest.mark.parametrize("suite", ["adr", "objects", "arms", "anywhere", "grasps"])
def test_every_suite_runs_as_many_episodes_as_asked(suite, tmp_path):
    assert main(["evaluate", suite, "--episodes", "2", "--out", str(tmp_path)]) == 0
    result = summary(tmp_path)
    assert result["episodes"] == 2 == result["successes"] + sum(result["failures"].values())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train", "name a preset"),
        ("train quick", "no preset 'quick'"),
        ("train nominal --minutes 0", "--minutes"),
        ("train nominal --minutes nan", "--minutes"),
        ("train --object 15x20x9cm", "9.0 cm thick"),
        ("train --resume --out nowhere", "to resume from"),
        ("train nominal --set start_from=default", "layers"),
        ("train nominal --set learner.estimator_layers=[8]", "needs hidden_state"),
        ("train default --set emphases.mine.weight=[0,1]", "no parameter 'weight'"),
        ("train scans --set shapes=[cube]", "shapes"),
        ("evaluate nominal --episodes -1", "--episodes"),
        ("evaluate easy", "no suite 'easy'"),
        ("evaluate nominal --policy nowhere", "'nowhere'"),
        ("evaluate nominal --rig nowhere.yaml", "cannot read nowhere.yaml"),
        ("sweep nominal --vary learner.batch", "KEY=A,B"),
        ("sweep nominal --ray nowhere", "HOST:PORT"),
        ("juggle", "invalid choice"),
    ],
)
def test_a_bad_command_gets_one_line_and_leaves_nothing(
    arguments, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
def test_cuda_is_refused_clearly_without_a_device(capsys):
    assert main(["train", "nominal", "--set", "learner.device=cuda"]) == 2
    assert "no CUDA device" in capsys.readouterr().err
