from typing import Annotated

import distsec
from distsec.cli import flags
from distsec.cli.assess import show_windows
from distsec.cli.console import Result, run, say
from distsec.cli.flags import option
from distsec.cli.progress import with_progress
from distsec.cli.tune import show_tuned


def demo(
    out: Annotated[str | None, option("DIR", "The run folder. Default: distsec-demo.")] = None,
    trials: Annotated[int | None, option("N", "Default: 24.")] = None,
    seed: flags.Seed = None,
    address: flags.Address = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Tune on synthetic flows and assess a stretch with attack bursts, in about a minute."""
    run(with_progress(lambda **options: distsec.demo(**options)), _show, locals())


def _show(result: Result) -> None:
    show_tuned(result)
    say("")
    say("A synthetic stretch with attack bursts:")
    show_windows(result["assessment"], most=5)
