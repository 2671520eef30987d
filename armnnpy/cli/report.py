"""`armnnpy report`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import console, print_result, print_table, say
from armnnpy.errors import InvalidArgumentError
from armnnpy.profiling import Profile, table
from armnnpy.utils.files import write_text


def report(
    profile: Annotated[Path, Argument(metavar="PROFILE", help="The JSON of `run --profile`.", show_default=False)],
    against: Annotated[
        Path | None, Option(metavar="PROFILE", help="An earlier profile, to compare with layer by layer.")
    ] = None,
    slowest_first: Annotated[
        bool, Option("--slowest-first", help="Sort the layers by time, or with --against by their change.")
    ] = False,
    html: Annotated[Path | None, Option(metavar="FILE.html", help="Save a page with a timeline.")] = None,
    trace: Annotated[Path | None, Option(metavar="FILE.json", help="Save a Chrome trace, for Perfetto.")] = None,
    as_json: shared.AsJson = False,
) -> None:
    """Show a saved profile: each layer's time and what bounds it, and totals by operator and by backend."""
    shared.check_targets([html, trace], [profile, against])
    found = Profile.load(profile)
    earlier = Profile.load(against) if against else None
    if earlier and not (earlier.layers and found.layers):
        raise InvalidArgumentError(f"{against if found.layers else profile} has no runs to compare. Profile a run.")
    if html:
        write_text(html, found.as_html(profile.stem, slowest_first=slowest_first, against=earlier))
    if trace:
        write_text(trace, found.as_chrome_trace())
    if as_json:
        print_result(_as_dict(found, earlier, slowest_first))
    elif html or trace:
        return
    elif earlier:
        print_table(*table.change_table(found, earlier, slowest_first))
        for line in ["", f"Before is {against}, and after is {profile}.", *table.differing_facts(found, earlier)]:
            say(line)
    else:
        for each in table.text_tables(found, console().width, slowest_first):
            print_table(*each)
            say()
        for line in table.closing_lines(found):
            say(line)


def _as_dict(found: Profile, earlier: Profile | None, slowest_first: bool) -> dict[str, Any]:
    result = {
        "run_times": found.run_times,
        "layers": table.ordered(found.layers, slowest_first),
        "operators": found.totals("operator"),
        "backends": found.totals("backend"),
        "about": found.about,
    }
    return result | {"changes": found.compare(earlier)} if earlier else result
