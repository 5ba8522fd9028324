"""Importing folders of meshes and of faucets."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from test_tabletop import begin

from grasp_ungraspable.cli.main import main
from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.learning.rma import judging
from grasp_ungraspable.sim.tabletop import sets, suites
from grasp_ungraspable.sim.tabletop.faucet import Faucet

# As in PartNet-Mobility, the meshes have y up, and a fixed joint stands them upright.
URDF = """<robot name="faucet"><link name="base"/>
<link name="link_0"><visual><origin xyz="0 -1 0"/>
  <geometry><mesh filename="objs/lever.obj"/></geometry></visual></link>
<link name="link_1"><visual><geometry><mesh filename="objs/body.obj"/></geometry></visual></link>
<joint name="j0" type="revolute"><origin xyz="0 1 0"/><axis xyz="0 1 0"/><parent link="link_1"/>
  <child link="link_0"/><limit lower="-0.5" upper="0.7"/></joint>
<joint name="j1" type="fixed"><origin rpy="1.570796326794897 0 -1.570796326794897"/>
  <parent link="base"/><child link="link_1"/></joint></robot>"""


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)


def save(mesh, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    mesh.export(path)


def cuboid(*size):
    return trimesh.creation.box(size)


def test_a_folder_is_imported_and_its_broken_meshes_are_named_and_skipped(capsys):
    save(cuboid(60, 40, 30), "mine/brick.STL")  # in millimetres
    save(trimesh.creation.annulus(0.02, 0.03, 0.02, sections=12), "mine/<b>ring.obj")
    save(trimesh.Trimesh(np.eye(3) / 10, [[0, 1, 2]]), "mine/flat.ply")
    Path("mine/junk.stl").write_bytes(b"\x00junk" * 40)
    assert main(["object", "import", "mine", "--out", "out"]) == 0
    assert [line.split()[1] for line in capsys.readouterr().err.splitlines()] == ["flat:", "junk:"]
    ring, brick = sets.load("mine")
    np.testing.assert_allclose(brick.size, (0.06, 0.04, 0.03), atol=1e-3)
    assert brick.mass == pytest.approx(0.072) and len(brick.hulls) == 1
    planes = np.split(ring.faces.planes, ring.faces.ends[:-1])
    assert all(part[:, 3].max() > 0 for part in planes)  # no part fills the middle
    assert "<b>" not in Path("out/report.html").read_text()

    assert main(["object", "import", "mine"]) == 2 and "--replace" in capsys.readouterr().err
    flags = ["--objects", "mine", "--episodes", "4", "--policy", "expert", "--out", "judged"]
    assert main(["evaluate", "pick", *flags]) == 0
    assert json.loads(Path("judged/summary.json").read_text())["successes"] >= 2
    with pytest.raises(InputError, match="does not suit"):
        suites.items_for(Faucet, "mine")
    assert main(["object", "remove", "mine"]) == 0 and sets.stored_names() == []


def test_ycb_and_egad_get_the_papers_scales_and_densities():
    for name in ("textured.obj", "nontextured.stl"):
        save(cuboid(0.09, 0.11, 0.04), f"ycb/008_pudding_box/google_16k/{name}")
    save(cuboid(100, 200, 50), "egad/egad_eval_set/A0.obj")
    save(cuboid(100, 100, 100), "egad/egad_eval_set/A1.obj")
    assert main(["object", "import", "ycb"]) == main(["object", "import", "egad"]) == 0
    (pudding,), (long, cube) = sets.load("ycb"), sets.load("egad")
    assert (pudding.name, pudding.category) == ("008_pudding_box", "box")
    np.testing.assert_allclose(pudding.size, (0.088, 0.072, 0.032), atol=1e-3)
    assert pudding.mass == pytest.approx(50 * 0.088 * 0.072 * 0.032, rel=1e-3)
    assert (long.size.max(), cube.size.max()) == pytest.approx((0.08, 0.064), abs=1e-3)
    assert cube.mass == pytest.approx(100 * 0.064**3, rel=1e-3)


def test_a_partnet_faucet_is_stood_up_scaled_and_turned(capsys):
    save(trimesh.creation.box(bounds=[(-0.15, 0, -0.15), (0.15, 1, 0.15)]), "p/5000/objs/body.obj")
    save(trimesh.creation.box(bounds=[(-0.04, 1, 0), (0.04, 1.1, 0.5)]), "p/5000/objs/lever.obj")
    Path("p/5001").mkdir()
    for model, urdf in (("5000", URDF), ("5001", URDF[:200])):
        Path(f"p/{model}/mobility.urdf").write_text(urdf)
        Path(f"p/{model}/semantics.txt").write_text(
            "link_0 hinge switch\nlink_1 heavy faucet_base\n"
        )
    assert main(["object", "import", "p", "--name", "partnet"]) == 0
    assert "5001" in capsys.readouterr().err
    (faucet,) = sets.load("partnet")
    assert np.ptp(np.concatenate([faucet.vertices, *faucet.fixture])[:, 2]) == pytest.approx(0.3)
    np.testing.assert_allclose(faucet.hinge.axis, (0, 0, 1), atol=1e-9)
    assert faucet.hinge.travel == pytest.approx(1.2)
    assert np.arctan2(*faucet.hinge.anchor[1::-1]) == pytest.approx(-0.5, abs=0.02)
    task = begin(Faucet, 2, {}, things=[faucet])
    assert all(each.success for each in judging.run(task, judging.driver(None, task), 2))


def test_the_stored_sample_opens_and_a_newer_or_damaged_set_is_refused(monkeypatch):
    stored, content = (
        sets.stored_path("a"),
        (Path(__file__).parent / "samples/set-v1.npz").read_bytes(),
    )
    stored.parent.mkdir(parents=True)
    stored.write_bytes(content)
    (brick,) = sets.load("a")
    assert (brick.name, brick.mass) == ("brick", pytest.approx(0.072))
    sets.stored_path("cut").write_bytes(content[:200])
    with pytest.raises(InputError, match="damaged"):
        sets.load("cut")
    with monkeypatch.context() as patch:
        patch.setattr(sets, "VERSION", 2)
        sets.stored_path("newer").write_bytes(sets.to_bytes([brick]))
    with pytest.raises(InputError, match="upgrade"):
        sets.load("newer")


def test_the_prepared_ycb_objects_have_plausible_masses_and_their_base_scales():
    index = files.outside_data("objects/ycb/index.json") or pytest.skip("there is no objects/ycb")
    facts, things = json.loads(index.read_text()), {item.name: item for item in sets.load("ycb")}
    assert len(things) == 78 and things["005_tomato_soup_can"].mass == pytest.approx(
        0.349, rel=0.15
    )
    for name, item in things.items():
        assert sets.YCB_SCALES.get(name, 1) == facts[name]["maniskill_scale"]
        assert sets.YCB_DENSITIES.get(name, 1000) == facts[name]["density"]
        wanted = np.multiply(facts[name]["size"], facts[name]["maniskill_scale"])
        np.testing.assert_allclose(item.size, wanted, atol=0.007)
    light = suites.SUITES["pick-ycb-light"].items()[0][0]
    assert light.mass == pytest.approx(facts[light.name]["mesh_volume"], rel=1e-6)
