import contextlib
import logging
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steer.campaign.samplers import DEFAULT_SAMPLER, SAMPLERS
from steer.cli import results, status
from steer.cli.common import Json, ServerAddress, StudyFolder, print_json
from steer.errors import SteerError

if TYPE_CHECKING:
    from steer.campaign.manager import Manager
    from steer.campaign.plan import Plan
    from steer.study.io.results import Results
    from steer.study.spec import Spec

# typer takes an option's valid values from an enum, and mypy cannot follow one made from a list.
SamplerName = StrEnum("SamplerName", {name: name for name in SAMPLERS})  # type: ignore[misc]
_SAMPLER_HELP = "; ".join(f"{name}, {words}" for name, (_, words) in SAMPLERS.items())
_MOST_ROWS = 500  # of the table that a campaign ends with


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
    minimize: Annotated[
        list[str] | None,
        typer.Option("--minimize", metavar="Q", help="Find the design with the lowest Q."),
    ] = None,
    maximize: Annotated[
        list[str] | None, typer.Option("--maximize", metavar="Q", help="Or with the highest.")
    ] = None,
    subject_to: Annotated[
        list[str] | None,
        typer.Option(metavar="'Q < VALUE'", help="A limit on that design. It may be repeated."),
    ] = None,
    boundary: Annotated[
        list[str] | None, typer.Option(metavar="'Q = VALUE'", help="Find where Q reaches a limit.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Hold a parameter, and vary the others."),
    ] = None,
    cores: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="By default, all that there are.")
    ] = None,
    sampler: Annotated[
        SamplerName, typer.Option(help=f"Where to explore: {_SAMPLER_HELP}.")
    ] = SamplerName[DEFAULT_SAMPLER],
    server: ServerAddress = None,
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
    from steer.campaign.executors import executor_here

    kind = executor_here()
    if kind.work_if_worker():
        return

    from steer.campaign import run_campaign
    from steer.campaign.executors.slurm_job import batch_script
    from steer.campaign.goals import read_goal
    from steer.campaign.plan import Plan, read_points
    from steer.serving.protocol import checked_address
    from steer.study import spec_file
    from steer.study.points import held
    from steer.study.points import settings as parsed

    # Workers that a launcher has started wait for it to close, so it opens before any refusal.
    with contextlib.closing(kind(cores)) as executor:
        spec = spec_file.load(study)
        goal = read_goal(spec, minimize or (), maximize or (), subject_to or (), boundary or ())
        if not (points or runs or budget):
            raise SteerError("say what to run: --points TABLE, --runs N or --budget CORE_TIME")
        if points and settings:
            raise SteerError("--set is for steer's own points; give the table a column instead")
        plan = Plan(
            sweep=read_points(spec, points) if points else None,
            runs=runs,
            budget=_seconds("--budget", budget) if budget else None,
            sampler=sampler.value,
            server=checked_address(server) if server else None,
            same_case=same_case,
            retry_failed=retry_failed,
            goal=goal,
            skip=spec.stopping.skip,
            held=held(spec, parsed(settings or ())),
        )
        if slurm:
            if not cores:
                raise SteerError("--slurm needs --cores, to ask Slurm for")
            options = _as_options(
                points=points and points.absolute(),
                runs=runs,
                budget=budget,
                minimize=minimize,
                maximize=maximize,
                subject_to=subject_to,
                boundary=boundary,
                set=settings,
                sampler=sampler,
                server=server,
                same_case=same_case,
                retry_failed=retry_failed,
            )
            seconds = _seconds("--slurm", slurm)
            job = _job_for(study, spec, plan, cores)
            print(batch_script(study.absolute(), options, job, seconds), end="")
            return
        manager = run_campaign(study, spec, plan, executor)
        _conclude(study, spec, manager, json)
    raise typer.Exit(manager.exit_code)


def _job_for(study: Path, spec: "Spec", plan: "Plan", cores: int) -> list[str]:
    """Give sbatch's options for the plan's runs. Mistakes are refused now, not after the queue."""
    from steer.campaign.executors.slurm_job import job_options
    from steer.campaign.run_template import RunTemplate
    from steer.campaign.samplers.space import Space

    template = RunTemplate(study, spec)
    searched = spec.holding(plan.held)
    points = [one.point for one in plan.sweep] if plan.sweep else Space(searched).extremes()
    needs = {template.needs(template.values(point, "run", 1)) for point in points}
    return job_options(cores, list(needs), calls_srun=bool(template.srun_arguments()))


def _conclude(study: Path, spec: "Spec", manager: "Manager", json: bool) -> None:
    """Show the table of results, the totals and, last, what was found."""
    from steer.campaign import conclusion

    if manager.why_ended_early:
        logging.getLogger("steer").error("%s", manager.why_ended_early)
    fields = status.summarise(study, spec, _show_latest)
    standings = manager.job_source.standings
    if standings:
        print("", *conclusion.lines(standings), sep="\n")
        fields |= conclusion.json_fields(standings)
    if json:
        print_json(**fields)


def _show_latest(table: "Results") -> None:
    if len(table.runs) > _MOST_ROWS:
        print(f"The latest {_MOST_ROWS} runs; `steer results` has all {len(table.runs)}.")
    results.show(replace(table, runs=table.runs[-_MOST_ROWS:]))


def _as_options(**given: object) -> list[str]:
    """Write the options that were given as words of a command line."""
    words = []
    for name, value in given.items():
        option = "--" + name.replace("_", "-")
        if value is True:
            words.append(option)
        elif isinstance(value, list):
            words += [f"{option}={one}" for one in value]
        elif value:
            words.append(f"{option}={value}")
    return words


def _seconds(option: str, text: str) -> float:
    from steer.study.spec import duration

    try:
        return duration(text)
    except ValueError as error:
        raise SteerError(f"{option}: {error}") from None
