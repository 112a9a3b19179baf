"""The table, criteria and votes of ``distsec grade``, read and checked against one another."""

from dataclasses import dataclass, replace

from distsec.errors import InputError, listing
from distsec.grey.criteria import Criterion, check_target, heads_criteria, parse_criteria
from distsec.grey.table import IndicatorTable, Wanted, read_table
from distsec.grey.votes import Vote, heads_votes, parse_votes
from distsec.grey.weights import Weighting
from distsec.storage import Location
from distsec.tables.batch import Batch, find_name
from distsec.tables.grid import Sheet, Sought, join_batches
from distsec.tables.sheet import read_sheet
from distsec.workflows.options import GradeOptions


@dataclass(frozen=True)
class GradeInput:
    table: IndicatorTable
    criteria: list[Criterion]
    weighting: Weighting
    votes: list[Vote]


def open_table(rows: object, options: GradeOptions, wanted: Wanted) -> Sheet:
    """The file that the options name, or else ``rows``."""
    if options.table is None:
        return Sheet(join_batches([Batch.of(rows)]), [])
    return read_sheet(Location.of_file(options.table), wanted.sought(), options.sheet)


def table_of(sheet: Sheet, wanted: Wanted) -> IndicatorTable:
    table = read_table(sheet.batch, wanted)
    return replace(table, notes=sheet.notes + table.notes)


def read_input(rows: object, options: GradeOptions) -> GradeInput:
    criteria: list[Criterion] = []
    notes: list[str] = []
    if options.criteria:
        listed = read_sheet(Location.of_file(options.criteria), Sought(heads_criteria, ragged=True))
        criteria, notes = parse_criteria(listed.batch), listed.notes
    wanted = Wanted(
        [criterion.name for criterion in criteria],
        "the criteria",
        name=options.name,
        target=options.target,
        keep=options.keep,
    )
    sheet = open_table(rows, options, wanted)
    votes = []
    if options.votes:
        ballots = read_sheet(Location.of_file(options.votes), Sought(heads_votes, ragged=True))
        votes, notes = parse_votes(ballots.batch, sheet.batch.names), notes + ballots.notes
    rejected = {v.criterion: f"{v.votes} of {v.experts} votes" for v in votes if not v.kept}
    dropped = {sheet.batch.resolve(name, "--drop"): "--drop" for name in options.drop}
    if criteria:
        criteria = [c for c in criteria if not find_name(c.name, rejected | dropped)]
        if not criteria:
            raise InputError(f"--votes or --drop leave none of {options.criteria}. Keep some.")
        wanted = replace(wanted, indicators=[criterion.name for criterion in criteria])
    present = {name: why for name, why in rejected.items() if name in sheet.batch.names}
    table = table_of(sheet, replace(wanted, drop=present | dropped))
    if len(table.names) < 2:
        raise InputError(
            f"{table.origin} has one row to grade, and GRA compares rows. Add more, or grade it "
            "against a saved model with --model."
        )
    if votes and (unasked := set(table.indicators) - {vote.criterion for vote in votes}):
        notes.append(f"The experts did not vote on {listing(sorted(unasked))}, which stay.")
    if not criteria:
        notes.append("Larger is taken as better in every indicator; --criteria can change that.")
        criteria = [Criterion(name=name) for name in table.indicators]
    for criterion, column in zip(criteria, table.values.T, strict=True):
        check_target(criterion, column.min(), column.max())
    table = replace(table, notes=table.notes + notes)
    return GradeInput(table, criteria, _weighting(options, criteria), votes)


def _weighting(options: GradeOptions, criteria: list[Criterion]) -> Weighting:
    given = criteria[0].weight is not None
    weighting = options.weights or ("given" if given else "equal")
    if weighting == "given" and not any(criterion.weight for criterion in criteria):
        raise InputError(
            "No criterion has a weight above 0. Fill the weight column of --criteria, or pass "
            "--weights equal."
        )
    return weighting
