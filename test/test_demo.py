"""The demo command and the graph as separate processes, as a user runs them."""

import base64
import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from PIL import Image

from grasp_ungraspable.cli.main import main
from grasp_ungraspable.nodes import interface, runs
from grasp_ungraspable.recording.bag import Bag

COMMAND = [sys.executable, "-m", "grasp_ungraspable"]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_ctrl_c_keeps_the_finished_episode_its_report_and_its_bag(tmp_path):
    out = tmp_path / "it's <b>: 1"
    arguments = ["demo", "--episodes", "50", "--seed", "3", "--out", str(out)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments], **pipes) as demo:
        try:
            first = demo.stdout.readline()
        finally:
            demo.send_signal(signal.SIGINT)
        _, errors = demo.communicate(timeout=300)
    assert first.startswith("Episode 1: lifted") and demo.returncode == 130 and not errors

    result = summary(out)
    assert result["episodes"] == result["successes"] >= 1
    assert result["results"][0]["clearance"] > 0.02
    assert result["results"][0]["tracking_error_mm"] < 5
    html = (out / "report.html").read_text()
    animation, plots = (
        Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall('base64,(.*?)"', html)
    )
    assert animation.n_frames > 20 and plots.format == "PNG" and "http" not in html[:2000]
    assert Bag(out).first(f"/{interface.DEPTH.name}").width == 640


def test_a_seed_decides_the_episode(twin_run, tmp_path):
    def final_joints(seed, out):
        run = twin_run(seed=seed, out=str(tmp_path / out))
        run.ask(interface.START)
        run.run(4)
        return run.nodes["twin"].twin.state().joints.tolist()

    assert final_joints(1, "a") == final_joints(1, "b") != final_joints(2, "c")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--object", "15x20cm"], "15x20cm"),
        (["--object", "15x20x12cm"], "15x20x12cm"),
        (["--object", "missing.ply"], "missing.ply"),
        (["--policy", "nowhere"], "nowhere"),
        (["--grasp", "left"], "left"),
        (["--grasp", "7"], "grasp"),
        (["--mass", "128"], "--mass"),
        (["--episodes", "0"], "--episodes"),
        (["--rig", "missing.yaml"], "missing.yaml"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(arguments, named, tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path / "out"), *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("node", "parameter", "named"),
    [
        ("controller", "confirm:=perhaps", "confirm"),
        ("policy", "polcy:=default", "polcy"),
        ("policy", "grasp:=[1", "grasp:=[1"),
    ],
)
def test_a_bad_parameter_gets_one_line(node, parameter, named):
    program = Path(__file__).parents[1] / "libexec" / node
    command = [sys.executable, program, "--ros-args", "-p", parameter]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 2 and named in ended.stderr.splitlines()[-1]
    assert "Traceback" not in ended.stderr


def test_separate_processes_lift_the_box_on_request_and_stay_on_loopback(
    processes, binned_rig, tmp_path, monkeypatch
):
    monkeypatch.setenv("ROS_DOMAIN_ID", "5")  # the user's own, with their robot in it
    out = tmp_path / "run"
    options = runs.TwinOptions(rig=binned_rig, out=str(out), autostart=False, speed=2, episodes=0)
    graph = runs.twin_graph(options)
    assert graph.environment["ROS_DOMAIN_ID"] != "5" and graph.namespace != "/"
    running = processes(graph)

    def robot(action):
        command = [*COMMAND, "robot", action, "--twin", "--namespace", graph.namespace]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ)

    running.wait_for("idle")
    for process in running.nodes.values():
        sockets = psutil.Process(process.pid).net_connections()
        assert sockets and {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    for attempts in range(1, 5):  # timing varies these episodes, and a policy may miss
        assert any(robot("start").returncode == 0 for _ in range(20)), running.output
        running.wait_for(f"Episode {attempts}: ")
        assert "stopped:" not in running.output
        if f"Episode {attempts}: lifted" in running.output:
            break
    refused = robot("start")
    assert refused.returncode == 2 and "`release` first" in refused.stderr

    assert robot("stop").returncode == 0
    running.wait_for("stopped: a stop request")

    assert set(running.interrupt().values()) == {0} and "Traceback" not in running.output
    assert (summary(out)["episodes"], summary(out)["successes"]) == (attempts, 1)
    assert (out / "report.html").is_file() and Bag(out).first(f"/{interface.DELTA.name}")
