"""What solver.keep leaves in a run's folder."""

import time

from steer.campaign.keep import delete_unkept, needed_to_resume


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_stopped_run_keeps_its_inputs_and_what_the_stop_saved_but_no_earlier_output(tmp_path):
    (tmp_path / "real").mkdir()
    work = tmp_path / "link"
    work.symlink_to("real")
    write(work, "system/controlDict", "dumps/README")
    before = set(work.rglob("*"))
    write(work, "out.csv", "1/U", "dumps/1", "dumps/2", "processor0/polyMesh/points")
    time.sleep(0.02)
    write(tmp_path, "asked")
    write(work, "3/U", "dumps/3")
    (work / "latest").symlink_to("dumps/2")
    asked, inputs = (tmp_path / "asked").stat().st_mtime, [work / "processor0/polyMesh"]

    assert delete_unkept(work, ["*.csv"], needed_to_resume(work, asked, before, inputs)) == ""

    kept = "out.csv system/controlDict dumps/README processor0/polyMesh/points"
    assert files(work) == {*kept.split(), "3/U", "dumps/3", "latest", "dumps/2"}


def test_result_file_is_always_kept(tmp_path):
    write(tmp_path, "out.csv", "steer-result.json", "1/U")

    delete_unkept(tmp_path, ["*.csv"])

    assert files(tmp_path) == {"out.csv", "steer-result.json"}


def test_pattern_that_matches_nothing_deletes_nothing(tmp_path):
    for name in ("out.csv", "result.dat"):
        (tmp_path / name).touch()

    assert "reslut" in delete_unkept(tmp_path, ["*.csv", "reslut.dat"])
    assert len(list(tmp_path.iterdir())) == 2
