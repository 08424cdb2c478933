import random

import numpy as np
import pytest

from adapters import Watch, read_file, read_run


def _merge(stream):
    """A stream of Rows as {time: {column: value}}, with later rows replacing earlier ones."""
    merged = {}
    for rows in stream:
        assert np.all(np.diff(rows.times) > 0)
        while merged and next(reversed(merged)) >= rows.times[0]:
            merged.popitem()
        for i, time in enumerate(rows.times):
            merged[time] = {name: values[i] for name, values in rows.values.items()}
    return merged


@pytest.fixture
def merge():
    return _merge


@pytest.fixture
def assert_contract():
    """Every format's contract: growing by pieces cut at any byte, a file reads as it does whole."""

    def check(path, folder):
        table = read_file(path)
        last = zip(table.columns, table.values[-1], strict=True)
        columns = [name for name, value in last if np.isfinite(value)][-3:]
        whole = read_run(path, columns, None, ())
        data = path.read_bytes()
        for seed in range(3):
            count = len(data) if seed == 0 and len(data) < 1000 else min(len(data), 60)
            cuts = sorted(random.Random(seed).sample(range(len(data)), count))
            watch, stream = Watch(folder, [f"live{seed}"], columns, None), []
            with (folder / f"live{seed}").open("wb", buffering=0) as live:
                for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
                    live.write(data[start:end])
                    stream += watch.poll()
            stream += watch.finish()
            merged = _merge(stream)
            assert list(merged) == list(whole.times), (path, seed)
            for name in columns:
                np.testing.assert_array_equal(
                    [r[name] for r in merged.values()], whole.values[name]
                )
            assert stream[-1].block == whole.block

    return check
