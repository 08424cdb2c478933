"""Fields: series of Fluent's exports and data files on a grid, and the bundled solvers' frames."""

import random
import shutil

import h5py
import numpy as np
import pytest
from scipy.spatial import Delaunay

from adapters import AdapterError, Frames, Watch, limits, read_file, read_run
from adapters.fluent import grid
from adapters.solvers.output import write
from tests.fluent_standin import export_text

EVERY_STEP = Frames(step_size=1.0)
X, Y = np.meshgrid((np.arange(64) + 0.5) / 32, (np.arange(32) + 0.5) / 32)  # the grid on 2 by 1


def quads(rows, stretch=1.0):
    edges = np.linspace(0, 1, rows + 1) ** stretch
    x, y = np.meshgrid((np.arange(2 * rows) + 0.5) / rows, (edges[1:] + edges[:-1]) / 2)
    return np.column_stack([x.ravel(), y.ravel()])


def nodes(rows):
    x, y = np.meshgrid(np.linspace(0, 2, 2 * rows + 1), np.linspace(0, 1, rows + 1))
    points = np.column_stack([x.ravel(), y.ravel()])
    inner = ((points > 0) & (points < [2, 1])).all(axis=1)
    points[inner] += np.random.default_rng(0).uniform(-0.3, 0.3, (inner.sum(), 2)) / rows
    return points


def triangles(rows):
    return nodes(rows)[Delaunay(nodes(rows)).simplices].mean(axis=1)


def text(points, values, seed=0, **style):
    order = np.random.default_rng(seed).permutation(len(points))
    columns = {f"{axis}-coordinate": at[order] for axis, at in zip("xyz", points.T, strict=False)}
    return export_text({**columns, "T": np.broadcast_to(values, len(points))[order]}, **style)


def gridded(folder, points, values, **style):
    (folder / "cut-0001").write_text(text(points, values, **style))
    rows = read_run(folder, ["T"], None, (), EVERY_STEP)
    return rows.values["T"][0], rows.mask


def series(folder, steps, name="cut-{:04d}"):
    for step in steps:
        (folder / name.format(step)).write_text(text(quads(4), step, seed=1))


def report(times):
    header = '"drag"\n"Time Step" "drag etc.."\n("Time Step" "drag" "flow-time")\n'
    return header + "".join(f"{step} {-step} {time}\n" for step, time in times.items())


def means(rows):
    return list(rows.values["T"].mean(axis=(1, 2)).round(9))


@pytest.mark.parametrize(
    ("points", "kind"),
    [
        (quads(40), "cell"),
        (quads(53, stretch=2.0), "cell"),
        (triangles(35), "cell"),
        (nodes(45), "node"),
    ],
    ids=["quads", "boundary layer", "triangles", "nodes"],
)
def test_every_mesh_of_a_domain_gives_the_same_grid_and_solid(tmp_path, points, kind):
    points = points[np.hypot(*(points - [0.7, 0.5]).T) > 0.2]
    field, mask = gridded(tmp_path, points, points @ [1, 2], kind=kind)
    distance = np.hypot(X - 0.7, Y - 0.5)
    assert mask[distance < 0.17].all() and not mask[distance > 0.23].any()
    inner = (distance > 0.25) & (Y < 0.97)
    np.testing.assert_allclose(field[inner], (X + 2 * Y)[inner], atol=2e-3)
    assert np.isin(field[mask], field[~mask]).all()


def test_space_beside_a_step_is_solid(tmp_path):
    points = quads(40)[(quads(40) > [0.5, 0.5]).any(axis=1)]
    _, mask = gridded(tmp_path, points, 1.0)
    assert mask[(X < 0.45) & (Y < 0.45)].all() and not mask[(X > 0.5) | (Y > 0.5)].any()


@pytest.mark.parametrize(
    "axes", [[[1, 0, 0], [0, 0, 1]], [[0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 0.8, 0.6]]]
)
def test_plane_cut_from_three_dimensions_is_laid_flat(tmp_path, axes):
    points = (nodes(12) @ axes + [3, -1, 2]).astype(np.float32)
    field, mask = gridded(tmp_path, points, nodes(12) @ [1, 2], kind="node", comma=False)
    np.testing.assert_allclose(field, X + 2 * Y, atol=1e-5)
    assert mask is None


def test_line_is_a_profile_with_its_gap_solid(tmp_path):
    along = np.r_[np.linspace(0, 0.25, 20), np.linspace(0.5, 1, 30)]
    field, mask = gridded(tmp_path, np.outer(along, [1, 2, 2]), along, kind="node")
    assert list(np.flatnonzero(mask)) == list(range(16, 32))
    np.testing.assert_allclose(field[~mask], ((np.arange(64) + 0.5) / 64)[~mask], atol=1e-8)


def test_node_on_two_surfaces_takes_the_mean_of_its_values(tmp_path):
    points, values = np.vstack([nodes(5)] * 2), np.repeat([1.0, 3.0], len(nodes(5)))
    np.testing.assert_allclose(gridded(tmp_path, points, values, kind="node")[0], 2)


ANGLES = np.linspace(0, 6, 80)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.random.default_rng(0).random((50, 3)), "not in one plane"),
        (np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), "along a curve"),
        (np.ones((1, 3)), "single point"),
        (np.vstack([quads(3), [np.nan, 0]]), "coordinate is not a number"),
    ],
)
def test_points_that_fit_no_grid_are_refused(tmp_path, points, message):
    with pytest.raises(AdapterError, match=f"cut-0001: .*{message}"):
        gridded(tmp_path, points, 1.0)


@pytest.mark.parametrize("limit", ["MESH_POINTS", "EXPORT_BYTES"])
def test_export_past_a_limit_is_refused_unless_it_is_not_wanted(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(AdapterError, match="more than the limit"):
        gridded(tmp_path, quads(4), 1.0)
    (tmp_path / "drag.out").write_text(report({1: 0.5}))
    assert list(read_run(tmp_path, ["drag"], None, ()).times) == [0.5]


@pytest.mark.parametrize("setting", [{"grid": 1}, {"step_size": 0.0}, {"step_size": np.nan}])
def test_bad_frame_setting_is_refused(setting):
    with pytest.raises(AdapterError, match=f"solver.{next(iter(setting))}"):
        Frames(**setting)


@pytest.mark.parametrize("spelling", ["nan", "-1.#IND00000E+00", "****"])
def test_one_diverged_cell_is_not_hidden_by_the_grid(tmp_path, spelling):
    values = np.r_[7.0, np.ones(len(quads(40)) - 1)]
    (tmp_path / "cut-0001").write_text(text(quads(40), values).replace("7.000000000E+00", spelling))
    (tmp_path / "cut-0002").write_text(text(quads(40), values))
    fields = read_run(tmp_path, ["T"], None, (), Frames(1.0, grid=4)).values["T"]
    assert np.isnan(fields[0]).all() and np.isfinite(fields[1]).all()


def test_row_order_does_not_matter_and_weights_are_computed_once(tmp_path, monkeypatch):
    calls, weights = [], grid.weights
    monkeypatch.setattr(grid, "weights", lambda *given: calls.append(1) or weights(*given))
    points = quads(9)
    for step in (1, 2):
        (tmp_path / f"cut-000{step}").write_text(text(points, np.sin(9 * points.prod(1)), step))
    first, second = read_run(tmp_path, ["T"], None, (), EVERY_STEP).values["T"]
    assert np.array_equal(first, second) and len(calls) == 1


def test_mesh_that_moves_or_adapts_gets_new_weights(tmp_path):
    for step, points in enumerate([quads(40), triangles(30), triangles(30) * [1, -1] + [0, 1]]):
        (tmp_path / f"cut-000{step}").write_text(text(points, points @ [1, 2]))
    fields = read_run(tmp_path, ["T"], None, (), EVERY_STEP).values["T"]
    np.testing.assert_allclose(fields, [X + 2 * Y] * 3, atol=0.02)


def test_frames_take_their_times_from_the_report_and_join_its_numbers(tmp_path):
    series(tmp_path, (9998, 10000, 10002))
    (tmp_path / "drag.out").write_text(report({9998: 0.5, 9999: 0.6, 10000: 0.9, 10002: 2.0}))
    rows = read_run(tmp_path, None, None, (), Frames(step_size=7.0))
    assert (list(rows.times), rows.time_column) == ([0.5, 0.9, 2.0], "flow-time")
    assert means(rows) == list(-rows.values["drag"]) == [9998, 10000, 10002]


def test_step_size_counts_from_the_reports_nearest_row(tmp_path):
    series(tmp_path, (12, 20, 24, 30))  # a longer run left the last one
    (tmp_path / "drag.out").write_text(report({10: 100.0, 20: 105.0}))
    assert list(read_run(tmp_path, ["T"], None, (), Frames(0.5)).times) == [101, 105, 107]
    assert list(read_run(tmp_path, ["T"], None, ()).times) == [105]


@pytest.mark.parametrize(
    ("name", "column", "steady"),
    [("cut-{:.6f}", None, False), ("cut-{:02d}", "Time Step", False), ("c-{:02d}", "Iteration", 1)],
)
def test_frames_number_is_its_time_on_its_own_axis(tmp_path, name, column, steady):
    series(tmp_path, (2, 10), name)
    rows = read_run(tmp_path, ["T"], column, ())
    assert (list(rows.times), means(rows), rows.steady) == ([2, 10], [2, 10], steady)


def test_frames_whose_time_nothing_gives_are_refused(tmp_path):
    watch = Watch(tmp_path, ["cut-*"], ["T"], None)
    series(tmp_path, (1, 2))
    assert watch.poll() == [] and "solver.step_size" in watch.why_no_rows()
    with pytest.raises(AdapterError, match=r"cut-0001: .*solver\.step_size"):
        read_run(tmp_path, ["T"], None, ())


def test_column_is_not_called_missing_before_the_first_frame(tmp_path):
    watch = Watch(tmp_path, ["*.out", "cut-[0-9]*"], ["Temp"], None)
    (tmp_path / "drag.out").write_text(report({1: 0.5}))
    assert (watch.poll(), watch.missing_column()) == ([], None)
    assert "no frame of cut-[0-9]*" in watch.why_no_rows()
    series(tmp_path, [1])
    assert watch.poll() == [] and "no column 'Temp'" in watch.missing_column()


def test_reports_that_disagree_on_a_time_are_refused(tmp_path):
    series(tmp_path, [1])
    for name, time in [("a.out", 0.1), ("b.out", 0.2)]:
        (tmp_path / name).write_text(report({1: time}))
    with pytest.raises(AdapterError, match=r"step 1 is 0\.1 in .*a\.out, 0\.2 in"):
        read_run(tmp_path, ["T"], None, ())


@pytest.mark.parametrize("lost", [5, 3 * 62], ids=["within a line", "at a line's end"])
@pytest.mark.parametrize("step", [1, 2, 3])
def test_frame_cut_short_is_refused_or_if_last_left_out(tmp_path, step, lost):
    series(tmp_path, (1, 2, 3))
    path = tmp_path / f"cut-000{step}"
    path.write_bytes(path.read_bytes()[:-lost])
    assert path.read_text().endswith("\n") == (lost > 5)
    if step == 3:
        assert means(read_run(tmp_path, ["T"], None, (), EVERY_STEP)) == [1, 2]
    else:
        with pytest.raises(AdapterError, match=r"breaks off|cut short"):
            read_run(tmp_path, ["T"], None, (), EVERY_STEP)


@pytest.mark.parametrize("patterns", [["*.out", "cut-*"], ["stdout", "*.out", "cut-*"]])
@pytest.mark.parametrize("columns", [["T"], ["T", "drag"]])
def test_series_written_in_pieces_gives_the_rows_of_the_finished_folder(
    tmp_path, merge, patterns, columns
):
    series(tmp_path, (2, 4, 6, 8, 10))  # an earlier run's
    watch, stream, points = Watch(tmp_path, patterns, columns, None), [], triangles(2)
    (tmp_path / "drag.out").write_text(report({}))
    for step in range(1, 9):
        if step % 2 == 0:
            data = text(points, step * points[:, 0], step).encode()
            cuts = {i + 1 for i, byte in enumerate(data) if byte == 10}  # every line's end
            cuts = sorted(cuts | set(random.Random(step).sample(range(len(data)), 20)))
            with (tmp_path / f"cut-000{step}").open("wb", buffering=0) as file:
                for start, end in zip([0, *cuts], cuts, strict=False):
                    file.write(data[start:end])
                    stream += watch.poll()
        with (tmp_path / "drag.out").open("a") as file:
            file.write(f"{step} {-step} {step**2}\n")
        stream += watch.poll()
    live, whole = merge(stream), read_run(tmp_path, columns, None, ())
    assert list(live) == list(whole.times) == [4, 16, 36, 64] and watch.finish() == []
    for name in columns:
        np.testing.assert_array_equal([row[name] for row in live.values()], whole.values[name])


def test_real_series_on_a_line_is_a_profile_in_the_order_of_its_steps(shared):
    folder = shared / "solver-files/fluent-ascii/series"
    rows = read_run(folder, None, None, (), Frames(step_size=1.5e-5))
    np.testing.assert_allclose(rows.times, [0.138, 0.144, 0.15, 0.156])
    ends = rows.values["velocity-magnitude"][:, -1]
    np.testing.assert_allclose(ends, [3.445498, 1.959444, 3.041846, 2.797988], rtol=0.02)


def test_real_plane_of_nodes_keeps_its_corner_values(shared, tmp_path):
    shutil.copy(shared / "solver-files/fluent-ascii/y_hub_profile.txt", tmp_path / "hub-0001")
    rows = read_run(tmp_path, ["x-velocity"], None, (), EVERY_STEP)
    corners = rows.values["x-velocity"][0, [0, -1], [0, -1]]
    np.testing.assert_allclose(corners, [2.280219, 2.356448], rtol=0.01)


@pytest.fixture
def flap(shared, tmp_path):
    for path in (shared / "solver-files/fluent-h5").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    return tmp_path / "FLAP_2d_WALL31.dat.h5"


def test_real_data_file_lies_on_its_cases_mesh(flap):
    rows = read_run(flap, ["SV_WALL_DIST"], None, ())
    x, y = np.meshgrid(*[(np.arange(64) + 0.5) / 64 * 500 - 250] * 2)
    to_outer_wall = 250 - np.maximum(abs(x), abs(y))
    near = (to_outer_wall > 10) & (to_outer_wall < 60)
    np.testing.assert_allclose(rows.values["SV_WALL_DIST"][0, near], to_outer_wall[near], atol=5)
    assert list(rows.times) == [50]
    assert rows.mask.any() and (np.hypot(x - 40, y - 15)[rows.mask] < 55).all()


def test_autosaved_data_file_is_taken_once_the_next_has_begun(flap):
    watch = Watch(flap.parent, ["auto*.dat.h5"], ["SV_P"], "Time Step")
    shutil.copy(flap, flap.with_name("auto-1-00100.dat.h5"))
    assert watch.poll() == []
    flap.with_name("auto-2-00200.dat.h5").write_bytes(flap.read_bytes()[:9000])
    assert list(watch.poll()[0].times) == [100] and watch.finish() == []


def test_data_file_needs_its_own_case_in_two_dimensions(flap):
    case = flap.with_name("FLAP_2d_WALL31.cas.h5")
    with h5py.File(case, "r+") as file:
        file["meshes/1"].attrs["dimension"] = [3]
    with pytest.raises(AdapterError, match="three dimensions; export a plane"):
        read_run(flap, ["SV_P"], None, ())
    case.unlink()
    with pytest.raises(AdapterError, match=r"its mesh is in FLAP_2d_WALL31\.cas\.h5"):
        read_run(flap, ["SV_P"], None, ())


def test_data_file_is_known_under_any_name(flap):
    assert read_file(flap.rename(flap.with_name("results"))).format == "fluent-h5"


@pytest.mark.parametrize("solid", [False, True])
def test_bundled_solvers_file_and_frames_read_back_exactly(tmp_path, merge, solid):
    images, mask = np.random.default_rng(0).random((3, 4, 5)), np.eye(4, 5, dtype=bool)
    watch, stream = Watch(tmp_path, ["frames/*.h5"], ["image", "total"], None), []

    def states():
        for i, image in enumerate(images):
            yield i / 3, {"image": image, "total": image.sum(), **({"mask": mask} if solid else {})}
            stream.extend(watch.poll())

    write(states(), tmp_path / "run.h5", tmp_path / "frames")
    np.testing.assert_array_equal([row["image"] for row in merge(stream).values()], images)
    for rows in (
        read_run(tmp_path / "run.h5", None, None, ()),
        read_run(tmp_path, None, None, ["frames/*.h5"]),
    ):
        assert (list(rows.times), list(rows.values)) == ([0, 1 / 3, 2 / 3], ["image", "total"])
        np.testing.assert_array_equal(rows.values["image"], images)
        for found in (rows, stream[-1]):
            np.testing.assert_array_equal(found.mask, mask if solid else None, strict=solid)
    fluid = images[-1][~mask] if solid else images[-1]
    last = read_file(tmp_path / "run.h5").values[-1]
    np.testing.assert_allclose(last, [2 / 3, fluid.mean(), images[-1].sum()])
