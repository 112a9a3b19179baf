import distsec
from distsec.cli import flags
from distsec.cli.console import Result, run, say, share
from distsec.cli.figures import show_classes


def evaluate(
    model: flags.Model,
    data: flags.Data,
    label: flags.Label = None,
    blank_class: flags.BlankClass = None,
    benign: flags.Benign = None,
    time: flags.Time = None,
    date_order: flags.DateOrder = None,
    first_hour: flags.FirstHour = None,
    source: flags.Source = None,
    link_header: flags.LinkHeader = None,
    json: flags.Json = False,
) -> None:
    """Test a saved model on labelled flows: per-class recall and false alarms."""
    run(lambda **options: distsec.evaluate(**options), show, locals())


def show(result: Result) -> None:
    show_classes(result)
    say(
        f"Accuracy {share(result['accuracy'])}; macro-F1 {share(result['macro_f1'])}; "
        f"{result['rows']:,} rows."
    )
