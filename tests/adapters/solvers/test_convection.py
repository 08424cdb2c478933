import itertools
import math

import numpy as np
import pytest

import adapters
from adapters.rows import AdapterError
from adapters.solvers import boussinesq, load, output

SOLVER = load("convection")


@pytest.mark.parametrize(
    ("rayleigh", "nusselt", "allowed", "duration"),
    [(1e3, 1.118, 0.01, 12), (1e4, 2.243, 0.01, 35), (1e5, 4.519, 0.02, 70), (1e6, 8.8, 0.04, 150)],
)
def test_heated_cavity_gives_de_vahl_davis_nusselt_numbers(rayleigh, nusselt, allowed, duration):
    cells, prandtl = 64, 0.71
    none, diffusivity = np.zeros((cells, cells)), 1 / math.sqrt(rayleigh * prandtl)
    flow = boussinesq.at_rest(
        none > 0, none + 1, none + diffusivity, none, prandtl * diffusivity, 1.0, math.inf
    )
    boussinesq.interior(flow, flow.T.values, right=-1)[:, 0] = 0.5
    boussinesq.interior(flow, flow.T.values, right=1)[:, -1] = -0.5
    boussinesq.interior(flow, flow.T.upward)[0] = 0  # floor and ceiling are adiabatic
    boussinesq.interior(flow, flow.T.upward, up=1)[-1] = 0
    boussinesq.advance(flow, duration)
    found = 2 * cells * (0.5 - boussinesq.interior(flow, flow.T.values)[:, 0]).mean()
    print(f"Ra {rayleigh:g}: Nusselt {found:.4f}, off by {found / nusselt - 1:.2%}")
    assert found == pytest.approx(nusselt, rel=allowed)


def test_power_is_stored_or_leaves_through_the_walls():
    settings = {"cells": 32, "frames": 1801, "r_B": 0.08, "Q_B": 30, "T_ambient": 280}
    times, rise = zip(*((t, state["T"] - 280) for t, state in SOLVER.run(settings)), strict=True)
    rise, solid = np.array(rise), SOLVER.mask(settings)
    edges = rise[:, [0, -1]].sum((1, 2)) + rise[:, :, [0, -1]].sum((1, 2))
    lost = np.trapezoid(2 * 0.24 * edges, times)  # k (T / half a cell) times a cell's side
    lower = solid & (np.arange(32) < 16)[:, None]
    discs = ((0.05, lower), (0.08, solid & ~lower))
    stored = sum(2720 * 870 * math.pi * r**2 * rise[-1, cells].mean() for r, cells in discs)
    stored += 1178 * rise[-1, ~solid].sum() / 32**2
    print(f"energy off by {(stored + lost) / (130 * 3600) - 1:.1e}")
    assert lost > 0.1 * stored
    assert stored + lost == pytest.approx(130 * 3600, rel=1e-3)


@pytest.mark.parametrize(("x_A", "side"), [(0.48, -1), (0.52, 1)])
def test_plume_passes_the_upper_disc_on_the_heated_discs_side(x_A, side):
    states = [state for _, state in itertools.islice(SOLVER.run({"x_A": x_A}), 8, 16)]
    level = np.mean([state["v"][38] for state in states], 0)
    assert side * (level[35:41].sum() - level[23:29].sum()) > 0.05
    assert not any(states[-1][name][SOLVER.mask({"x_A": x_A})].any() for name in "uv")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"x_A": 0.97}, "disc A reaches through a wall"),
        ({"x_A": 0.5, "y_A": 0.55}, "overlap"),
        ({"cells": 8}, "covers none"),
        ({"cells": 5000}, "from 8 to 512"),
    ],
)
def test_impossible_geometry_is_refused_before_solving(settings, cause):
    with pytest.raises(AdapterError, match=cause):
        SOLVER.run(settings)


def test_every_format_gives_the_same_fields_and_solids(tmp_path):
    settings = {"cells": 32, "frames": 3, "r_A": 0.1, "r_B": 0.1, "Q_A": 10}
    mask, places = SOLVER.mask(settings), [tmp_path / name for name in ("a.h5", "frames", "fluent")]
    output.write(SOLVER.run(settings), *places, output.Mesh(mask, SOLVER.fluent_names))
    whole, frames = (adapters.read_run(place, ["v"], None, ["frame-*"]) for place in places[:2])
    exports = adapters.read_run(
        places[2], ["y-velocity"], None, ["export-*"], adapters.Frames(None, 32)
    )
    assert (
        whole.times.tolist() == frames.times.tolist() == exports.times.tolist() == [0, 1800, 3600]
    )
    assert mask.any() and np.array_equal(whole.mask, mask) and np.array_equal(frames.mask, mask)
    assert (exports.mask != mask).sum() < 0.25 * mask.sum()  # an export has no connectivity
    np.testing.assert_array_equal(frames.values["v"], whole.values["v"])
    np.testing.assert_allclose(
        exports.values["y-velocity"][:, ~mask], whole.values["v"][:, ~mask], atol=1e-8
    )


def test_only_images_of_a_box_are_written_as_fluent_exports(tmp_path):
    with pytest.raises(AdapterError, match="only convection"):
        output.write(load("diffusion").run({}), None, fluent=tmp_path / "exports")
