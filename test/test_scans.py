"""Objects from scans, as people save them, and `object add`."""

import io
import json
from pathlib import Path

import numpy as np
import open3d as o3d
import pivots
import pytest
import trimesh
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from grasp_ungraspable import Box
from grasp_ungraspable.cli.main import main
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.perception import scan_files, scans

SIZE = (0.15, 0.2, 0.05)
SAMPLE = Path(__file__).parent / "samples" / "object-v1.npz"


@pytest.fixture(autouse=True)
def own_config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)


def lidded():
    """A tub whose lid sticks out 2 cm all round."""
    tub, lid = trimesh.creation.box((0.11, 0.16, 0.04)), trimesh.creation.box((0.15, 0.2, 0.01))
    return trimesh.util.concatenate([tub, lid.apply_translation((0, 0, 0.025))])


def save(mesh, path, text=False):
    path = Path(path)
    if "cloud" not in path.name:
        options = {"encoding": "ascii"} if text and path.suffix == ".ply" else {}
        mesh.export(path, "stl_ascii" if text and path.suffix == ".stl" else None, **options)
        return path
    points = trimesh.sample.sample_surface(mesh, 12_000, seed=0)[0]
    if path.suffix == ".obj":
        path.write_text("".join(f"v {x} {y} {z}\n" for x, y, z in points))
    else:
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
        o3d.io.write_point_cloud(path, cloud, write_ascii=text)
    return path


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("name", ["a.stl", "a.ply", "a.obj", "cloud.pcd", "cloud.ply", "cloud.obj"])
def test_every_format_and_unit_reads_as_the_same_metres(name, text, scale):
    path = save(trimesh.creation.box(SIZE).apply_scale(scale), name, text)
    if text:  # as Windows saves it
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    points = scan_files.read_points(path.rename(f"Mein Stück {name.upper()}"))
    assert np.ptp(points, axis=0) == pytest.approx(SIZE, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("a.obj", lambda text: b"\xef\xbb\xbf" + text[text.index(b"\nv ") + 1 :]),
        ("a.ply", lambda text: text.replace(b"element", b"comment St\xfcck\nelement", 1)),
    ],
)
def test_a_byte_order_mark_or_a_comment_from_windows_changes_nothing(name, edit):
    path = save(trimesh.creation.box(SIZE), name)
    clean = scan_files.read_points(path)
    path.write_bytes(edit(path.read_bytes()))
    assert np.array_equal(scan_files.read_points(path), clean)


def test_an_obj_of_quads_with_a_missing_material_is_read():
    corners = "".join(f"v {x} {y} {z}\n" for x in (0, 150) for y in (0, 200) for z in (0, 50))
    faces = "f 1 2 4 3\nf 5 6 8 7\nf 1 2 6 5\nf 3 4 8 7\nf 1 3 7 5\nf 2 4 8 6\n"
    Path("quads.obj").write_text(f"mtllib gone.mtl\n{corners}usemtl card\n{faces}")
    assert scans.load_object("quads.obj").size == pytest.approx(SIZE, abs=1e-3)


@pytest.mark.parametrize("size", [SIZE, (0.15, 0.15, 0.05)])
@pytest.mark.parametrize("seed", range(2))
def test_any_orientation_gives_the_same_object(size, seed):
    T = np.eye(4)
    T[:3, :3], T[:3, 3] = Rotation.random(random_state=seed).as_matrix(), (3, -2, 1)
    scan = scans.load_object(save(trimesh.creation.box(size).apply_transform(T), "a.stl"))
    assert scan.size == pytest.approx(size, abs=0.002)
    assert np.abs(np.concatenate(scan.hulls)).max(axis=0) == pytest.approx(scan.size / 2)
    assert np.mean((scan.points * scan.normals).sum(axis=1) > 0) > 0.995


def test_specks_and_invalid_points_are_dropped():
    path = save(trimesh.creation.box(SIZE), "cloud.obj")
    path.write_text(path.read_text() + "v 0.3 0 0\nv 0 0 0.09\nv 50 50 50\nv nan nan nan\n")
    assert np.ptp(scan_files.read_points(path), axis=0) == pytest.approx(SIZE, abs=1e-4)


def test_the_parts_leave_room_under_a_lid_and_the_scan_is_tracked():
    scan = scans.load_object(save(lidded(), "tub.ply"))

    def solid(point):
        return any(Delaunay(hull).find_simplex(point) >= 0 for hull in scan.hulls)

    assert solid((0, 0, -0.01)) and solid((-0.07, 0, 0.02)) and not solid((-0.066, 0, 0.005))
    camera, tracker = pivots.make(scan)
    for joints, T in pivots.pivot(scan, 8):
        estimate = tracker.update(camera.render_metres(joints, T_base_object=T), joints)
        assert np.linalg.norm(estimate.T_base_object[:3, 3] - T[:3, 3]) < 0.005


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("name", ["a.stl", "a.ply", "cloud.pcd", "cloud.ply"])
def test_a_damaged_scan_is_refused_by_name(name, text, capfd):
    path = save(lidded(), name, text)
    whole = path.read_bytes()
    for content in (b"", whole[: len(whole) * 3 // 4], np.random.default_rng(0).bytes(5000)):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{name} is (an empty|cut short|damaged)"):
            scans.load_object(name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mug", "no object 'mug'"),
        ("15x20x5", "needs a unit"),
        ("15x20cm", "not a size"),
        ("a.stl", "no scan file"),
        ("a.step", "must end in"),
        ("", "not a size"),
        ("a.npz", "cannot read"),
    ],
)
def test_a_bad_object_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        scans.load_object(text)


def test_sizes_with_decimals_are_boxes():
    assert scans.load_object("15.4x29.2x5.8cm") == Box(0.154, 0.292, 0.058)
    assert scans.load_object("0.15x0.2x0.05m") == Box(*SIZE)


def test_a_flat_scan_or_an_unclear_unit_is_refused():
    save(trimesh.creation.box((15, 20, 5)), "cm.stl")
    with pytest.raises(InputError, match="--unit"):
        scans.load_object("cm.stl")
    assert np.ptp(scan_files.read_points(Path("cm.stl"), "cm"), axis=0) == pytest.approx(
        SIZE, abs=1e-4
    )
    Path("flat.obj").write_text("v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nf 1 2 3\n")
    Path("dot.obj").write_text("v 1 1 1\n" * 300)
    for name in ("flat.obj", "dot.obj"):
        with pytest.raises(InputError, match=name):
            scans.load_object(name)


def test_object_add_stores_it_by_name_shows_it_and_replaces_only_when_told(capsys):
    save(lidded(), "my <tub>.stl")
    assert main(["object", "add", "my <tub>.stl", "--mass", "0.2", "--out", "first"]) == 0
    scan = scans.load_object("my_tub")
    assert scan.mass == 0.2 and scan.size == pytest.approx(SIZE, abs=0.001)
    assert json.loads(Path("first/summary.json").read_text())["name"] == "my_tub"
    assert "&lt;tub&gt;" in Path("first/report.html").read_text()
    assert Path("first/object.png").stat().st_size > 10_000

    again = ["object", "add", "my <tub>.stl", "--flip", "--turn", "90"]
    assert main(again) == 2 and "--replace" in capsys.readouterr().err
    assert main([*again, "--replace"]) == 0
    turned = scans.load_object("my_tub")
    assert turned.size == pytest.approx((0.2, 0.15, 0.05), abs=0.001)
    assert turned.points[:, 2].mean() < 0 < scan.points[:, 2].mean()

    assert main(["object"]) == 0 and "my_tub: 20.0 x 15.0 x 5.0 cm" in capsys.readouterr().out
    assert main(["object", "add", "my <tub>.stl", "--name", "../tub"]) == 2
    assert main(["object", "remove", "my_tub"]) == 0 and scans.stored_names() == []


def test_the_stored_format_opens_and_a_newer_or_damaged_one_is_refused():
    assert scans.load_object(SAMPLE).size == pytest.approx(SIZE, abs=0.005)
    newer = io.BytesIO()
    np.savez(newer, **{**np.load(SAMPLE), "version": 2})
    with pytest.raises(InputError, match="version 2"):
        scans.from_bytes(newer.getvalue(), "newer")
    with pytest.raises(InputError, match="damaged"):
        scans.from_bytes(SAMPLE.read_bytes()[:2000], "cut")
