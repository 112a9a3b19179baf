"""``distsec compare``: two saved models on the same labelled flows."""

from distsec.commands.compare.options import CompareOptions
from distsec.core.command import Command, RunFiles

COMMAND = Command(
    name="compare",
    package=__name__,
    summary="Score two models on the same labelled flows, and say whether the second is better.",
    options=CompareOptions,
    arguments=("model", "candidate", "data"),
    returns=(
        "A dict with the paired differences, ``overall`` and ``per_class``. ``worse`` and "
        "``better`` list the overall figures in which the candidate differs beyond chance."
    ),
    example="""
        >>> result = distsec.compare("runs/first", "runs/first", "flows.csv")
        >>> result["overall"]["macro_f1"]["difference"], result["worse"]
        (0.0, [])
    """,
    files=RunFiles(),
    exit_status=".display:exit_status",
)
