"""`armnnpy report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from armnnpy.cli import arguments as shared
from armnnpy.cli.terminal import print_result, print_table, say
from armnnpy.profiling import Profile
from armnnpy.profiling.table import layer_table, summary
from armnnpy.utils.files import write_text


def report(
    profile: Annotated[Path, Argument(metavar="PROFILE", help="The JSON of `run --profile`.", show_default=False)],
    html: Annotated[Path | None, Option(metavar="FILE.html", help="Save a page with a timeline.")] = None,
    trace: Annotated[Path | None, Option(metavar="FILE.json", help="Save a Chrome trace, for Perfetto.")] = None,
    as_json: shared.AsJson = False,
) -> None:
    """Show a saved profile: each layer's time, share, backend, GFLOP/s and GB/s."""
    shared.check_targets([html, trace], [profile])
    found = Profile.load(profile)
    if html:
        write_text(html, found.as_html(profile.stem))
    if trace:
        write_text(trace, found.as_chrome_trace())
    if as_json:
        print_result({"run_times": found.run_times, "layers": found.layers})
    elif not html and not trace:
        print_table(*layer_table(found))
        say(summary(found))
        if len(found.run_times) == 1:
            say("A first run is cold. `armnnpy run --iterations 20` gives steadier times.")
