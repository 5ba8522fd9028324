import codecs
from pathlib import Path

import pytest

from grasp_ungraspable import Bin, Box, Rig
from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import parse_box
from grasp_ungraspable.learning import presets

RIG = "version: 1\nbin:\n  wall_x: 0.7\n  floor_z: 0.001\n  width: 1.0\n"


def load(tmp_path, content):
    path = tmp_path / "mon établi.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Rig.load(path)


@pytest.mark.parametrize(
    "text",
    [
        "15x20x5cm",
        " 15 X 20 x 5 CM ",
        "150mm x 20cm x .05m",
        "0.15*0.2*5e-2m",
        "15\u00d720\u00d75cm",
    ],
)
def test_sizes_as_people_write_them(text):
    assert parse_box(text) == Box(0.15, 0.2, 0.05)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("15x20x5", "needs a unit"),
        ("15x20cm", "not a size"),
        ("15x20x5m", "x edge is 15"),
        ("15x-20x5cm", "y edge"),
        ("15,5x20x5cm", "not a size"),
    ],
)
def test_bad_sizes_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_box(text)


@pytest.mark.parametrize(
    "content",
    [
        RIG.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + RIG.encode(),
        RIG.encode("utf-16"),
        RIG.replace("0.001", "1e-3").replace("1.0", "1"),
        RIG.upper(),
    ],
)
def test_rig_files_as_people_save_them(tmp_path, content):
    assert load(tmp_path, content) == Rig(bin=Bin(wall_x=0.7, floor_z=0.001, width=1.0))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RIG.replace("wall_x", "wal_x"), "bin.wal_x: there is no such setting"),
        (RIG.replace("0.7", "70"), "wall_x is 70"),
        (RIG.replace("0.7", "0,7"), "bin.wall_x"),
        (RIG.replace("0.7", ".nan"), "wall_x"),
        (RIG.replace("1.0", "true"), "width"),
        (RIG + "  wall_x: 0.6\n", "duplicate"),
        (RIG + "camera: {quaternion_xyzw: [1, 1, 0, 0]}", "quaternion_xyzw has length"),
        (RIG.replace("version: 1", "version: 2"), "upgrade"),
        (RIG.replace("version: 1", ""), "needs a format version"),
        (RIG.replace("  ", "\t"), "line 3"),
        ("", "holds no"),
        (b"\x89PNG\0\0", "not YAML"),
        pytest.param("#" * 300_000, "limit", id="huge"),
    ],
)
def test_bad_rig_files_get_one_line_that_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        load(tmp_path, content)
    assert "\n" not in str(error.value)


def test_a_version_1_rig_from_calibrate_opens():
    rig = Rig.load(Path(__file__).parent / "samples" / "rig-v1.yaml")
    assert (rig.bin.width, rig.camera.depth_offset, rig.arm.delay) == (0.5408, -0.00558, 0.03)
    assert rig.calibrated.keys() == {"camera", "bin", "arm"}


def test_a_saved_rig_loads_the_same(tmp_path):
    rig = Rig("fr3", Bin(wall_x=0.66), calibrated={"bin": 0.8})
    rig.save(tmp_path / "rig.yaml")
    assert Rig.load(tmp_path / "rig.yaml") == rig


def test_flags_override_a_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "learner: {batch: 32, actor_rate: 1e-4}\nranges: {gap: [0, 0.1]}"
    )
    preset = presets.resolve("ADR", tmp_path / "p.yaml", ["learner.batch=64"])
    assert (preset.learner.batch, preset.learner.actor_rate) == (64, 1e-4)
    assert preset.ranges["gap"] == (0, 0.1) and preset.ranges["density"] == (43, 172)


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("learner.btch=1", "learner.btch: there is no such setting"),
        ("learner.batch=0", "batch is 0"),
        ("ranges.colour=[0, 1]", "no parameter 'colour'"),
        ("ranges.gap=[0.1, 0]", "high end of gap"),
        ("growth.yaw=[0, 0.1, 0.1]", "needs ranges.yaw"),
        ("steps", "key=value"),
    ],
)
def test_bad_overrides_are_named(assignment, cause):
    with pytest.raises(InputError, match=cause):
        presets.resolve("nominal", None, [assignment])


def test_no_run_overwrites_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = files.new_run_folder(None, "demo"), files.new_run_folder(None, "demo")
    assert first != second
    files.write_json(first / "summary.json", {})
    with pytest.raises(InputError, match="another run"):
        files.new_run_folder(first, "demo")
