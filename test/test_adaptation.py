"""RMA²: training, the deployed policy, and the commands."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from test_tabletop import begin, follow_the_expert

from grasp_ungraspable import Policy
from grasp_ungraspable.cli.main import main
from grasp_ungraspable.control.adaptive import nudges
from grasp_ungraspable.control.adaptive.policy import METHODS, AdaptivePolicy
from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.learning import adaptation, parallel, runs
from grasp_ungraspable.learning.rma import evaluation, judging, presets, table
from grasp_ungraspable.learning.rma.training import Trainer
from grasp_ungraspable.sim.tabletop import sets, suites, variation

SAMPLE = Path(__file__).parent / "samples" / "adaptive-v1"
TINY = {"environments": 2, "validation_episodes": 1, "validations": 1, "steps": 120}
SMALL = {"actor": (8,), "encoder": (8,), "adapter": (4,), "batch": 16, "capacity": 100}
FLAGS = [
    *(f"--set={key}={value}" for key, value in TINY.items()),
    *(f"--set=learner.{key}={json.dumps(value)}" for key, value in SMALL.items()),
]


@pytest.fixture
def brief(monkeypatch):
    """Training episodes of a few steps, on a few objects."""
    monkeypatch.delenv(files.DATA_VARIABLE, raising=False)
    few = sets.generated()[:3]
    monkeypatch.setattr(sets, "generated", lambda: few)
    for task in suites.TASKS.values():
        monkeypatch.setattr(task, "practice_steps", 6)


def trainer(name, folder, threads=1, **changes):
    preset = replace(presets.PRESETS[name], learner=presets.Learner(**SMALL), **TINY | changes)
    folder.mkdir(exist_ok=True)
    return Trainer(presets.Job(preset), folder, threads)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("method", METHODS)
def test_each_method_trains_and_its_graph_acts_as_its_networks_do(method, tmp_path, brief):
    run = trainer(presets.name_of("pick", method), tmp_path)
    assert run.run().updates > 0
    policy, agent, rows = AdaptivePolicy.load(tmp_path), run.agent, run._stage.practice.rows
    assert policy.spec.method == method
    assert ("privileged" in policy.spec.inputs) == (method == "oracle")
    latent = agent.estimate(rows) if agent.method.adapter else agent.latent(rows)
    outputs = policy.outputs({name: rows[name].numpy() for name in policy.spec.inputs})
    np.testing.assert_allclose(outputs, agent.outputs(rows, latent).detach(), atol=1e-5)
    full = np.allclose(list(policy.spec.ranges.values()), list(variation.TRAINING.values()))
    assert full == (method != "adr")  # whose ranges have not earned their growth


def test_phase_2_changes_the_adapter_alone_and_a_seed_repeats(tmp_path, brief):
    run, after_phase_1 = trainer("pick", tmp_path / "a"), {}

    def watch(progress):
        if run._index == 2 and not after_phase_1:
            after_phase_1.update({k: v.clone() for k, v in run.agent.state_dict().items()})

    run.run(on_round=watch)
    for name, weights in run.agent.state_dict().items():
        assert torch.equal(weights, after_phase_1[name]) != name.startswith("adapter")
    trainer("pick", tmp_path / "b", threads=2).run()
    assert len({(tmp_path / run / "policy.onnx").read_bytes() for run in "ab"}) == 1


def test_an_adapter_learns_an_encoders_latent_from_any_vectors():
    torch.manual_seed(0)
    hidden = torch.randn(256, 3)
    encoder, adapter = adaptation.Encoder(3, 4, (16,)), adaptation.Adapter(6, 4, (32,))
    latent, sensed = 5 * encoder(hidden).detach(), hidden @ torch.randn(3, 6)
    optimizer, losses = torch.optim.Adam(adapter.parameters(), 0.01), []
    for _ in range(100):
        losses.append(adaptation.latent_loss(adapter(sensed), latent))
        optimizer.zero_grad(), losses[-1].backward(), optimizer.step()
    assert losses[-1] < losses[0] / 3


def test_a_run_stopped_in_phase_1_leaves_its_oracle_and_resumes(tmp_path, brief):
    run = trainer("pick", tmp_path)
    run.run(lambda: run.progress.steps >= 16)
    assert AdaptivePolicy.load(tmp_path).spec.method == "oracle"
    assert main(["train", "--resume", "--steps", "160", "--out", str(tmp_path)]) == 0
    spec = AdaptivePolicy.load(tmp_path).spec
    assert (spec.method, spec.steps) == ("adaptive", 160)
    assert [row["phase"] for row in summary(tmp_path)["history"]][::3] == [1, 2]


def test_the_stored_sample_loads_and_resumes(tmp_path, brief):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    assert runs.resume(tmp_path, 1).progress.steps == AdaptivePolicy.load(tmp_path).spec.steps > 0


@pytest.mark.parametrize("name", suites.TASKS)
def test_a_deployed_policy_sees_nothing_privileged(name, monkeypatch):
    policy, task = AdaptivePolicy.load(name), begin(suites.TASKS[name])
    graph = onnx.load(files.shipped("policies") / name / "policy.onnx").graph
    assert [port.name for port in graph.input] == ["observation", "context"]
    assert not [each.name for each in graph.initializer if each.name.startswith(("enc", "table"))]
    follow_the_expert(task, 5)
    depth, bench = task.sense(task.all, True).depth, task.bench
    monkeypatch.setattr("grasp_ungraspable.sim.tabletop.wrist.render", lambda *_: depth)
    monkeypatch.setattr(task, "reveal", None)
    before = judging.driver(policy, task)(task.all)

    # Another world that gives the same measurements: even the true position differs.
    bench.T_base_object[:, :3, 3] += 0.004
    task.drawn.position_noise -= 0.004
    bench.joints += 0.003
    task.drawn.joint_noise -= 0.003
    task.drawn.friction, task.chosen[:], bench.items = 9, 0, bench.items[::-1]
    for hidden in (bench.mass, bench.scale, bench.finger_forces, bench.angle, bench.T_base_fixture):
        hidden += 1
    np.testing.assert_allclose(judging.driver(policy, task)(task.all), before, atol=1e-4)
    task.drawn.position_noise += 0.004
    assert np.abs(judging.driver(policy, task)(task.all) - before).max() > 1e-2


@pytest.mark.parametrize("name", ["pick", "faucet", "peg", "pick-ycb", "pick-egad"])
def test_the_shipped_policies_mostly_succeed(name, monkeypatch):
    suite = suites.SUITES[name]
    if not suite.objects:
        monkeypatch.delenv(files.DATA_VARIABLE, raising=False)
    elif not sets.locate(suite.objects):
        pytest.skip(f"{files.DATA_VARIABLE} has no objects/{suite.objects}")
    outcomes = list(evaluation.evaluate(evaluation.load(None, suite), suite, 20, seed=1))
    assert len(outcomes) == 20 and sum(outcome.success for outcome in outcomes) >= 11


def test_only_an_open_hand_is_nudged_and_only_late_in_its_episode():
    pushes, ids = nudges.Nudges(3), np.arange(3)
    outputs = np.zeros((3, 7))
    outputs[:, 6] = 1, -1, 1
    changes = []
    for step in range(200):
        if step % nudges.PATIENCE == 0:
            pushes.clear(ids[2:])
        changes.append(pushes.add_to(ids, outputs) - outputs)
    stuck, closing, restarted = np.swapaxes(changes, 0, 1)
    assert not closing.any() and not restarted.any()
    assert not stuck[: nudges.PATIENCE].any() and not stuck[:, 6].any()
    assert 0.2 < stuck.any(axis=1).mean() < 0.4
    assert len(np.unique(stuck, axis=0)) == 8  # seven directions, and none


def test_a_policy_refuses_what_it_cannot_use():
    agents, task = AdaptivePolicy.load("peg").start(6), begin(suites.TASKS["peg"])
    sensed = task.sense(task.all, True)
    with pytest.raises(InputError, match="depth image"):
        agents.act(replace(sensed, depth=None))
    with pytest.raises(InputError, match="not finite"):
        agents.act(replace(sensed, joints=sensed.joints * np.nan))
    with pytest.raises(InputError, match="no other policy takes them"):
        agents.act(sensed, privileged=task.reveal(task.all)[0])
    with pytest.raises(InputError, match="not occluded grasping"):
        Policy.load("peg")


def test_without_data_evaluate_says_that_the_shapes_are_generated(tmp_path, brief, capsys):
    assert main(["evaluate", "pick", "--episodes", "3", "--out", str(tmp_path)]) == 0
    assert "generated shapes" in capsys.readouterr().err
    assert [each["episodes"] for each in summary(tmp_path)["by"]["object"].values()] == [1, 1, 1]
    assert "generated shapes" in (tmp_path / "report.html").read_text()


def test_the_demo_films_an_episode(tmp_path, monkeypatch):
    monkeypatch.setattr("grasp_ungraspable.cli.tabletop_demo._PICTURES", 2)
    assert main(["demo", "--task", "peg", "--out", str(tmp_path)]) == 0
    assert (summary(tmp_path)["episodes"], summary(tmp_path)["physics"]) == (1, "fine")
    assert Image.open(tmp_path / "episode-1.webp").n_frames == 2


def test_table_1_has_a_row_for_each_method_beside_the_shipped_policies(
    tmp_path, brief, monkeypatch
):
    assert len(table.ROWS) == 20
    monkeypatch.setattr(parallel, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setattr(table, "ROWS", {"peg-dr": "dr", "pick-dr": "dr", "peg-oracle": "oracle"})
    monkeypatch.setattr(table, "SUITES", ("pick", "peg"))
    flags = [*FLAGS, "--seeds", "1", "--episodes", "1", "--out", str(tmp_path)]
    assert main(["sweep", "table-1", *flags]) == 0
    measured = sorted(list(result["measured"]) for result in summary(tmp_path)["results"])
    assert measured == [["peg"], ["peg"], ["pick"]]
    assert list(summary(tmp_path)["shipped"]) == ["pick", "peg"]
    report = (tmp_path / "report.html").read_text()
    assert "<td>oracle</td><td>-</td><td>0.0 / 200.0</td>" in report and "shipped" in report


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate pick-ycb", "object import FOLDER --name ycb"),
        ("evaluate pick-egad", "egadevalset.zip"),
        ("evaluate peg --policy pick", "is for 'pick', not 'peg'"),
        ("evaluate peg --policy default", "is for occluded grasping"),
        ("evaluate pig", "nominal.*peg"),
        ("demo --task pig", "choose from pick, faucet, peg"),
        ("demo --task peg --mass 1", "--mass is for occluded grasping"),
        ("train peg --set ranges.scale=[1,9]", "the high end of scale"),
        ("train peg --set ranges.weight=[1,2]", "no parameter 'weight'"),
        ("train peg --set method=best", "method"),
        ("train pick --set objects=mine", "no set of objects 'mine'"),
        ("train pick --object 1x2x3cm", "takes no --object"),
        ("sweep peg --suite faucet", "not for the task peg"),
        ("sweep table-1", "object import FOLDER --name ycb"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(command, message, tmp_path, brief, capsys):
    assert main([*command.split(), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line) and not (tmp_path / "run").exists()


def test_the_manual_names_every_method_suite_and_parameter():
    text = (Path(__file__).parents[1] / "docs/adaptation.md").read_text()
    assert [n for n in (*METHODS, *suites.SUITES, *variation.TEST) if f"`{n}`" not in text] == []
    (example,) = re.findall(r"```python\n(.*?)```", text, re.S)
    exec(example, {})
