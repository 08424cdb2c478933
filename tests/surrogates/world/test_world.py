import contextlib
import tempfile
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

from surrogates import replayed
from surrogates.base import Budget
from surrogates.world import fitting, optimiser
from surrogates.world.batches import BatchSource
from surrogates.world.conditions import Conditions, filter_bank
from surrogates.world.model import Design, WorldNetwork
from surrogates.world.presets import RECIPES, SIZES
from surrogates.world.scene import Mirror, Scene
from surrogates.world.tasks import GeneratorTask, RefinerTask, ensemble_loss

CPU = torch.device("cpu")
SHAPE, TIMES = (13, 10), 12
TINY = replace(SIZES["cpu"], side=8, steps=(4, 3), batch=2, clip=4)


@pytest.fixture(autouse=True)
def few_validation_batches(monkeypatch):
    monkeypatch.setattr(fitting, "_VALIDATION_BATCHES", 4)


def scene(number, frames=TIMES, shape=SHAPE):
    """Channel 1 is zero in the solid, like a velocity. Channel 2 stays near a large value."""
    random = np.random.default_rng(number)
    mask = np.zeros(shape, bool)
    mask[2:7, number % 4 :][:, :4] = True
    values = random.normal(size=(frames, *shape, 3)) * [1, 1, 0.01] + [0, 0, 1e5]
    values[:, mask, 1] = 0
    return Scene(random.normal(size=2), np.zeros(3), mask, values)


def built(recipe="ensemble", size=TINY, device=CPU, shape=SHAPE, **more):
    return WorldNetwork(Design(size, RECIPES[recipe], shape, 3, 2, TIMES, **more), device)


def fitted(world, folder, snapshots=None):
    scenes = [scene(number) for number in range(3)]
    fitting.fit(world, scenes, [scene(3)], folder, Budget(), snapshots or fitting.Snapshots())
    return world


def test_noise_filters_have_unit_energy_and_longer_ones_are_smoother():
    bank = filter_bank((1, 5, 17, 65))
    np.testing.assert_allclose(bank.square().sum(1), 1, rtol=1e-5)
    assert (bank.diff().square().sum(1).diff() < 0).all()


def test_ensemble_loss_prefers_the_true_spread_to_none_and_to_twice_as_much():
    truth, members = torch.randn(100_000), torch.randn(100_000, 2)
    none, right, wide = (ensemble_loss(spread * members, truth).mean() for spread in (0, 1, 2))
    assert right < 0.9 * min(none, wide)


@pytest.mark.parametrize("size", SIZES)
def test_frame_does_not_depend_on_how_many_are_made_with_it(size):
    blocks = tuple(replace(block, width=4) for block in SIZES[size].blocks)
    narrow = replace(SIZES[size], blocks=blocks, style=8, refiner=((4,),))
    world = built(size=narrow)
    generator, run = world.generator, scene(0)
    torch.nn.init.normal_(generator.head.weight)
    recent = torch.randn(5, *world.padding.coarse, 3)
    conditions = Conditions.of(torch.zeros(2), world.padding.geometry(run.mask), recent, 5)
    noise = torch.randn(1, 1, *generator.noise_shape(40))
    many, few = (
        generator(conditions, torch.tensor([5]), n, noise[:, :, : generator.noise_shape(n)[0]])[0]
        for n in (40, 3)
    )
    assert many.shape[2] == 40 and many.diff(dim=2).abs().mean() > 1e-3
    torch.testing.assert_close(few, many[:, :, :3], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("size", ["gpu", "paper"])
def test_large_sizes_keep_every_tensor_on_their_device(size, recipe):
    """torch's meta device computes nothing, and refuses a tensor that was left on the CPU."""
    meta, shape = torch.device("meta"), (128, 128)
    world = built(recipe, replace(SIZES[size], batch=1), meta, shape, solid_loss=(0,))
    with tempfile.TemporaryFile() as file:
        batches = BatchSource(world, [scene(0, shape=shape)], file)
        for kind in (GeneratorTask, RefinerTask):
            task = kind(world, batches, RECIPES[recipe])
            drawn = task.drawn(np.random.default_rng(0))
            output = task.run_batch(task.average, *(tensor.to(meta) for tensor in drawn))
            assert output.fake.shape == output.real.shape and output.loss.device == meta
            if recipe == "paper":
                with meta:
                    discriminator = task.new_discriminator()
                assert discriminator(output.fake, *output.shown).shape == (1,)


@pytest.fixture
def single_precision(monkeypatch):
    """So that two devices differ by their kernels, and not by their rounding."""
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: contextlib.nullcontext())
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("kind", [GeneratorTask, RefinerTask])
def test_gpu_gives_the_cpus_gradients_at_its_own_size(kind, gpu, single_precision):
    """PyTorch's issue 188344 made those of the mapping network 13% wrong."""
    found, shape = [], (128, 128)
    for device in (CPU, gpu):
        world = built(size=replace(SIZES["gpu"], batch=1), device=device, shape=shape)
        with tempfile.TemporaryFile() as file:
            task = kind(
                world, BatchSource(world, [scene(0, shape=shape)], file), world.design.recipe
            )
            drawn = task.drawn(np.random.default_rng(0))
        head = task.average.head.weight  # it starts at zero, which would hide all other gradients
        head.data.copy_(torch.randn(head.shape, generator=torch.Generator().manual_seed(0)))
        task.run_batch(task.average, *(tensor.to(device) for tensor in drawn)).loss.backward()
        found.append({name: w.grad.cpu() for name, w in task.average.named_parameters()})
    for name, expected in found[0].items():
        assert (found[1][name] - expected).norm() < 0.01 * expected.norm(), name


@pytest.mark.parametrize(("recipe", "sharpen"), [("ensemble", True), ("paper", False)])
def test_replayed_steps_train_as_ordinary_ones_do(
    recipe, sharpen, tmp_path, gpu, single_precision, monkeypatch
):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    monkeypatch.setattr(optimiser, "R1_EVERY", 2)
    monkeypatch.setattr(fitting, "_STEPS_PER_SHARPENING_STEP", 1)
    size, found = replace(TINY, steps=(12, 12)), []
    for warm_up in (0, 3, 100):  # untrained, replayed, and never replayed
        monkeypatch.setattr(replayed, "_WARM_UP", warm_up)
        world = built(recipe, size, gpu, sharpen=sharpen, solid_loss=(0,))
        world = fitted(world, tmp_path) if warm_up else world
        found.append(torch.cat([weight.flatten() for weight in world.parameters()]))
    untrained, by_replay, as_usual = found
    assert (by_replay - as_usual).norm() < 0.05 * (as_usual - untrained).norm()


@pytest.mark.parametrize("given", [0, 1, TIMES - 1])
def test_forecast_has_the_images_grid_and_precision_and_rests_in_solids(given, tmp_path, device):
    world, run = fitted(built(device=device), tmp_path), scene(5, given)
    frames = world.refined(run, world.members(run, 3).mean(0))
    assert frames.shape == (TIMES - given, *SHAPE, 3)
    assert not frames[:, run.mask, 1].any() and frames[:, run.mask, 0].all()
    assert np.abs(frames[..., 2] - 1e5).max() < 0.1
    assert len(np.unique(frames[..., 2])) > 50  # float32 has one value in every 0.008 there


def test_mirror_image_of_a_run_is_forecast_as_the_mirror_image(device):
    mirror = Mirror(1, np.array([1.0, -1, 1]), np.array([-1.0, 1]), np.array([0.2, 0]))
    world, run = built(size=SIZES["cpu"], device=device, mirror=mirror), scene(0, 4)
    image = mirror.scene(run)
    np.testing.assert_allclose(mirror.scene(image).point, run.point)
    np.testing.assert_array_equal(image.frames[:, :, 0, 1], -run.frames[:, :, -1, 1])
    # Untrained, every member holds the mean of the last four frames, the mirrored ones too.
    for member in world.members(run, 4):
        np.testing.assert_allclose(member[-1], run.frames.mean(0), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("recipe", "sharpen"), [("ensemble", True), ("paper", False)])
def test_training_taken_up_at_any_snapshot_ends_as_if_never_cut_off(recipe, sharpen, tmp_path):
    saved, size = [], replace(TINY, steps=(11, 2) if sharpen else (3, 2))
    first = built(recipe, size, sharpen=sharpen)
    untrained = first.arrays()
    whole = fitted(first, tmp_path, fitting.Snapshots(None, saved.append, 0)).arrays()
    for stage in ("generator", "refiner"):
        assert not np.array_equal(whole[f"{stage}.head.weight"], untrained[f"{stage}.head.weight"])
    last_of_each_phase = {int(one["place"][0]): one for one in saved}
    assert len(last_of_each_phase) == 3 + sharpen
    for snapshot in last_of_each_phase.values():
        again = fitted(built(recipe, size, sharpen=sharpen), tmp_path, fitting.Snapshots(snapshot))
        np.testing.assert_equal(again.arrays(), whole)


def test_sharpening_that_does_harm_is_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "SHARPENING", replace(fitting.SHARPENING, rate=50.0))
    plain, sharpened = (fitted(built(sharpen=sharpen), tmp_path) for sharpen in (False, True))
    torch.testing.assert_close(sharpened.generator.state_dict(), plain.generator.state_dict())


def test_second_stage_learns_the_sharp_edges_that_interpolation_blurs(tmp_path):
    def stepped(number):
        run = scene(number)
        return replace(
            run, frames=np.ones((TIMES, 1, 1, 3)) * (1 + 0.1 * number) * run.mask[..., None]
        )

    world, new = built(size=replace(TINY, steps=(1, 150))), stepped(5)
    start, coarse = replace(new, frames=new.frames[:4]), world.coarsened(new.frames[4:])
    bicubic = np.abs(world.refined(start, coarse) - new.frames[4:]).mean()  # untrained, it is that
    fitting.fit(
        world, list(map(stepped, (0, 1, 2, 3, 7))), [], tmp_path, Budget(), fitting.Snapshots()
    )
    assert np.abs(world.refined(start, coarse) - new.frames[4:]).mean() < 0.7 * bicubic


def test_batch_source_keeps_no_frames_in_memory():
    world = built(shape=(64, 64))
    with tempfile.TemporaryFile() as file:
        tracemalloc.start()
        batches = BatchSource(world, (scene(number, shape=(64, 64)) for number in range(30)), file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        fine = batches.fine_batch(np.random.default_rng(0), TIMES).fine[0].numpy()
    assert peak < 6 * scene(0, shape=(64, 64)).frames.nbytes
    assert any(np.allclose(fine, scene(n, shape=(64, 64)).frames, atol=1e-5) for n in range(30))
