from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from steer.cli import status
from steer.cli.common import Json, Server, StudyFolder


class Sampler(StrEnum):
    adaptive = "adaptive"
    sobol = "sobol"


def command(
    study: StudyFolder,
    points: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Run these points, in shuffled order.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Explore until N runs have finished.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="CORE_TIME", help="Or for 200h, 90m or 600s in all.")
    ] = None,
    cores: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="By default, all that there are.")
    ] = None,
    sampler: Annotated[Sampler, typer.Option(help="How to explore.")] = Sampler.adaptive,
    server: Server = None,
    same_case: Annotated[
        bool, typer.Option("--same-case", help="A changed command or template is the same case.")
    ] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run failed points again.")
    ] = False,
    slurm: Annotated[
        str | None,
        typer.Option(metavar="WALL_TIME", help="Only print a batch script, with this time limit."),
    ] = None,
    json: Json = False,
) -> None:
    """Run many points of a study. The same command again goes on where it ended."""
    import contextlib
    import logging
    import os

    from steer.campaign.environment import launched_ranks
    from steer.campaign.messages import Executor

    executor: Executor | None = None
    if launched_ranks(os.environ) > 1:
        from steer.campaign.executors import mpi

        if (world := mpi.World()).rank:
            return world.work()
        executor = mpi.MpiExecutor(world)

    from steer.campaign import conducting
    from steer.campaign import plan as plans
    from steer.campaign.executors.slurm import script
    from steer.campaign.run_template import RunTemplate
    from steer.errors import SteerError
    from steer.serving.protocol import checked_address
    from steer.study import spec_file

    with contextlib.ExitStack() as stack:
        if executor:
            stack.callback(executor.close)
        spec = spec_file.load(study)
        if not (points or runs or budget):
            raise SteerError("say what to run: --points TABLE, --runs N or --budget CORE_TIME")
        plan = plans.Plan(
            plans.read_points(spec, points) if points else None,
            runs,
            _seconds("--budget", budget) if budget else None,
            "sobol" if sampler == Sampler.sobol else "adaptive",
            checked_address(server) if server else None,
            same_case,
            retry_failed,
        )
        if slurm:
            RunTemplate(study, spec)
            if not cores:
                raise SteerError("--slurm needs --cores, to ask Slurm for")
            given = {"points": points and points.absolute(), "runs": runs, "budget": budget}
            given |= {"sampler": sampler, "server": server}
            options = [f"--{name}={value}" for name, value in given.items() if value]
            options += ["--same-case"] * same_case + ["--retry-failed"] * retry_failed
            print(script(study.absolute(), options, cores, _seconds("--slurm", slurm)), end="")
            return None
        executor = executor or stack.enter_context(
            contextlib.closing(conducting.executor_here(study, spec, cores))
        )
        manager = conducting.conduct(study, spec, plan, executor)
        if problem := conducting.shortfall(manager):
            logging.getLogger("steer").error("%s", problem)
        status.summarise(study, json, table=False)
    raise typer.Exit(conducting.exit_code(manager))


def _seconds(option: str, text: str) -> float:
    from steer.errors import SteerError
    from steer.study.spec import duration

    try:
        return duration(text)
    except ValueError as error:
        raise SteerError(f"{option}: {error}") from None
