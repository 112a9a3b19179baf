# Written by `make generate` from the commands' declarations. Edit those.
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from threading import Event
from typing import Any, Literal, TypeAlias

import pandas as pd
import pyarrow as pa

from distsec.cluster.session import ray_session as ray_session
from distsec.commands.assess.result import AssessResult
from distsec.commands.compare.result import CompareResult
from distsec.commands.context.result import ContextResult
from distsec.commands.demo.result import DemoResult
from distsec.commands.evaluate.result import EvaluateResult
from distsec.commands.export.result import ExportResult
from distsec.commands.follow.result import FollowedWindow
from distsec.commands.forecast.result import ForecastResult
from distsec.commands.grade.result import GradeResult
from distsec.commands.mine.result import PrivateResult
from distsec.commands.predict.result import PredictResult
from distsec.commands.reliability.result import ReliabilityResult
from distsec.commands.reproduce.result import ReproduceResult
from distsec.commands.scale.result import ScaleResult
from distsec.commands.train.result import TrainResult
from distsec.commands.tune.result import TuneResult
from distsec.core.errors import InputError as InputError
from distsec.core.options import PathLike
from distsec.core.progress import Progress
from distsec.jobs.result import JobList, JobLogs, JobResult
from distsec.methods.search.tune_searcher import SparrowSearch as SparrowSearch
from distsec.models.kind import Model
from distsec.models.load import load as load
from distsec.serving.result import ServeResult

Table: TypeAlias = pd.DataFrame | pa.Table
__version__: str

__all__ = [
    "InputError",
    "SparrowSearch",
    "assess",
    "compare",
    "context",
    "demo",
    "evaluate",
    "export",
    "fetch_job",
    "follow",
    "forecast",
    "grade",
    "job_logs",
    "list_jobs",
    "load",
    "mine",
    "predict",
    "ray_session",
    "reliability",
    "reproduce",
    "run",
    "scale",
    "serve",
    "stop_job",
    "submit",
    "train",
    "tune",
]

def demo(
    *,
    out: PathLike | None = None,
    trials: int = 24,
    seed: int = 0,
    overwrite: bool = False,
    address: str | None = None,
    progress: Progress | None = None,
) -> DemoResult:
    """Tune on synthetic flows and assess a stretch with attack bursts, in about a minute.

    Args:
        out: The run folder to write. Default: distsec-demo.
        trials: The number of trials. Default: 24.
        seed: The seed of every random choice. Default: 0.
        overwrite: Replace the run that out= holds.
        address: Join this Ray cluster. Default: RAY_ADDRESS, or else a private local Ray.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        The result of ``tune``, with that of ``assess`` under ``assessment``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.demo(out="runs/demo", trials=2)
        >>> result["assessment"]["window"]
        '5min'
    """

def tune(
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    out: PathLike,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    benign: str | None = None,
    threats: PathLike | Table | None = None,
    levels: str | Sequence[float] | None = None,
    test: PathLike | Table | None = None,
    label: str | None = None,
    blank_class: str | None = None,
    drop: str | Sequence[str] = [],
    keep: str | Sequence[str] = [],
    categorical: str | Sequence[str] = [],
    context: str | None = None,
    seed: int = 0,
    address: str | None = None,
    wait: float = 0,
    resume: bool = False,
    overwrite: bool = False,
    synthetic: bool = False,
    split: Literal["rows", "time", "host"] | None = None,
    max_false_alarms: float | str | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    space: PathLike | Mapping[str, Any] | None = None,
    start_from: PathLike | None = None,
    objective: Literal["macro-f1", "accuracy"] = "macro-f1",
    features: Literal["auto", "all", "paper"] = "auto",
    searcher: Literal["ssa", "ssa-paper", "tpe", "random"] = "ssa",
    population: int = 10,
    chaos: bool = True,
    firefly: bool = True,
    workers: int | None = None,
    cpus_per_trial: int = 1,
    memory: float | None = None,
    track: PathLike | None = None,
    callbacks: Sequence[Any] = [],
    progress: Progress | None = None,
) -> TuneResult:
    """Tune a situation model on labelled flows, test it, and write a report.

    Args:
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        out: The run folder to write.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        benign: The class of benign traffic. Default: found by its name.
        threats: Each class's impact: a table of class and impact, or a JSON or YAML file.
        levels: The situation values at which guarded, elevated, high and severe begin. Default:
            the model's, or 1.5,3,5,7.
        test: Test on this file or folder. Default: a held-out part of the data.
        label: The class column. Default: found by its name.
        blank_class: The class of rows whose class is blank or Background.
        drop: Leave this column out.
        keep: Use a column that is dropped by default.
        categorical: Read this column's numbers as categories.
        context: Add features that describe what each source host did in this span, such as
            5min.
        seed: The seed of every random choice. Default: 0.
        address: Join this Ray cluster. Default: RAY_ADDRESS, or else a private local Ray.
        wait: Wait this many minutes for a cluster that is busy or can grow. Default: 0.
        resume: Continue an interrupted run.
        overwrite: Replace the run that out= holds.
        synthetic: Mark the model as trained on generated data.
        split: How to divide the data into training, validation and test rows. Default: time for
            sensor logs, and else rows.
        max_false_alarms: Flag at most this share of benign flows, such as 0.01 or 1%.
        trials: Run exactly this many trials. Default: up to 60 while they gain, or as many as
            fit in minutes=.
        minutes: Finish the whole command in this many minutes.
        space: Pin, narrow or add LightGBM parameters, with lines such as `num_leaves: [16,
            64]`.
        start_from: Begin at the best trials of this earlier run.
        objective: What to maximise. Macro-F1 may cost up to half a point of accuracy. Default:
            macro-f1.
        features: Use all columns, or the ICA and feature selection of the SSA-LightGBM paper.
            With auto, validation chooses. Default: auto.
        searcher: The search algorithm: the sparrow search (ssa), its equations as the SSA-
            LightGBM paper prints them (ssa-paper), Optuna's TPE, or random search. Default:
            ssa.
        population: The number of birds in the sparrow search. Default: 10.
        chaos: Place the first birds with a chaotic map. Default: on.
        firefly: Move the birds with a firefly step too. Default: on.
        workers: Run this many trials at once. Default: as many as fit the free CPUs.
        cpus_per_trial: The CPUs to reserve for each fit, and its threads. Default: 1.
        memory: The memory that fits may use on each node, in GB. Default: what Ray finds free.
        track: Log the finished run to this MLflow store: a server's URL, sqlite:///FILE or a
            folder.
        callbacks: Ray Tune callbacks, which see each trial's parameters and figures.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the figures on the ``test`` rows, and the paths of the ``model`` and the
        ``report``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.tune("flows.csv", out="runs/tuned", trials=2, features="all")
        >>> result["test"]["macro_f1"] > 0.5
        True
    """

def train(
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    out: PathLike,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    benign: str | None = None,
    threats: PathLike | Table | None = None,
    levels: str | Sequence[float] | None = None,
    test: PathLike | Table | None = None,
    label: str | None = None,
    blank_class: str | None = None,
    drop: str | Sequence[str] = [],
    keep: str | Sequence[str] = [],
    categorical: str | Sequence[str] = [],
    context: str | None = None,
    seed: int = 0,
    address: str | None = None,
    wait: float = 0,
    resume: bool = False,
    overwrite: bool = False,
    synthetic: bool = False,
    net: Literal["dp-alexnet", "alexnet", "cnn", "mlp", "lstm", "rnn"] = "dp-alexnet",
    test_share: float = 0.2,
    numeric: str | Sequence[str] = [],
    pixel_max: float | None = None,
    epsilon: float = 3.0,
    delta: float | None = None,
    classes: str | Sequence[str | int] = [],
    rows: int | None = None,
    clip: float = 1.0,
    no_privacy: bool = False,
    preset: Literal["paper"] | None = None,
    epochs: float | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    dropout: float = 0.1,
    workers: int | None = None,
    cpus_per_worker: int = 1,
    gpu: bool = False,
    track: PathLike | None = None,
    progress: Progress | None = None,
) -> TrainResult:
    """Train a differentially private network on flows or images, test it, and write a report.

    Args:
        data: Files or folders of flows, or one .npz file of images.
        out: The run folder to write.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        benign: The class of benign traffic. Default: found by its name.
        threats: Each class's impact: a table of class and impact, or a JSON or YAML file.
        levels: The situation values at which guarded, elevated, high and severe begin. Default:
            the model's, or 1.5,3,5,7.
        test: Test on this file or folder. Default: a held-out part of the data.
        label: The class column. Default: found by its name.
        blank_class: The class of rows whose class is blank or Background.
        drop: Leave this column out.
        keep: Use a column that is dropped by default.
        categorical: Read this column's numbers as categories.
        context: Add features that describe what each source host did in this span, such as
            5min.
        seed: The seed of the split and the first weights. Noise is never seeded. Default: 0.
        address: Join this Ray cluster. Default: RAY_ADDRESS, or else a private local Ray.
        wait: Wait this many minutes for a cluster that is busy or can grow. Default: 0.
        resume: Continue an interrupted run.
        overwrite: Replace the run that out= holds.
        synthetic: Mark the model as trained on generated data.
        net: The network to train. Default: dp-alexnet.
        test_share: The share of the rows to hold out for testing. Default: 0.2.
        numeric: Read this column as numbers, and refuse any word in it.
        pixel_max: The value of a white pixel. Default: 255 for whole numbers, and else 1.
        epsilon: The privacy budget of the whole run. Default: 3.
        delta: The delta of the guarantee. Default: 1e-5, and less above 10,000 rows.
        classes: The public list of classes. Default: built in for known formats.
        rows: A public count of the data's rows. Default: a noisy count.
        clip: The bound on the norm of each row's gradient. Default: 1.
        no_privacy: Train without noise, and give no guarantee.
        preset: Start from the hyperparameters of the DP-AlexNet paper.
        epochs: The number of passes over the rows. Default: 20, and fewer for large data.
        batch_size: The expected number of rows in a step, over all workers. Default: chosen
            from the number of rows.
        learning_rate: The learning rate of the first step. Default: chosen for the network.
        dropout: The dropout probability of the dense layers. Default: 0.1.
        workers: The number of training workers. Default: as many as are free and useful.
        cpus_per_worker: The number of CPUs for each worker. Default: 1.
        gpu: Give each worker a GPU.
        track: Log the finished run to this MLflow store: a server's URL, sqlite:///FILE or a
            folder.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the guarantee under ``privacy``, the figures on the ``test`` rows, and the
        path of the ``model``. Only the model folder may be shared.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.train(
        ...     "flows.csv", out="runs/private", classes=["Normal", "DoS"], epochs=1, workers=1
        ... )
        >>> result["epsilon"] <= 3
        True
    """

def predict(
    model: PathLike | Model,
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    out: PathLike,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    parts: bool = False,
    explain: bool = False,
    benign: str | None = None,
    address: str | None = None,
    progress: Progress | None = None,
) -> PredictResult:
    """Write each flow's predicted class and class probabilities.

    Args:
        model: A run folder, or the model folder in it.
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        out: The .csv, .tsv or .parquet file to write.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        parts: Write out= as a new folder of Parquet files, each by the worker that made it.
        explain: Add each flow's file and line, and the reasons why it was flagged.
        benign: The class of benign traffic. Default: found by its name.
        address: Read the files on this Ray cluster, or with local on a private Ray.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the number of ``rows``, and the flows ``predicted`` for each class. The
        predictions themselves are in the file ``out``, in the order of the input.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.predict("runs/first", "flows.csv", out="predictions.parquet")
        >>> sum(result["predicted"].values()) == result["rows"]
        True
    """

def evaluate(
    model: PathLike | Model,
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    label: str | None = None,
    blank_class: str | None = None,
    benign: str | None = None,
    address: str | None = None,
    progress: Progress | None = None,
) -> EvaluateResult:
    """Test a saved model on labelled flows, with each class's recall and false alarms.

    Args:
        model: A run folder, or the model folder in it.
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        label: The class column. Default: found by its name.
        blank_class: The class of rows whose class is blank or Background.
        benign: The class of benign traffic. Default: found by its name.
        address: Read the files on this Ray cluster, or with local on a private Ray.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the ``accuracy``, ``macro_f1``, ``false_alarm_rate`` and ``detection_rate``,
        and the figures ``per_class``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> flows = pd.read_csv("flows.csv")
        >>> distsec.evaluate("runs/first", flows)["false_alarm_rate"] < 0.05
        True
    """

def compare(
    model: PathLike | Model,
    candidate: PathLike | Model,
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    fail_if_worse: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
    label: str | None = None,
    blank_class: str | None = None,
    benign: str | None = None,
    seed: int = 0,
    address: str | None = None,
    progress: Progress | None = None,
) -> CompareResult:
    """Score two models on the same labelled flows, and say whether the second is better.

    Args:
        model: The model in use: a run folder, or the model folder in it.
        candidate: The model that might replace it.
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        fail_if_worse: Exit with status 1 if the candidate is worse beyond chance in macro-F1,
            detection or false alarms.
        out: Write a report to this folder.
        overwrite: Replace the run that out= holds.
        label: The class column. Default: found by its name.
        blank_class: The class of rows whose class is blank or Background.
        benign: The class of benign traffic. Default: found by its name.
        seed: The seed of every random choice. Default: 0.
        address: Read the files on this Ray cluster, or with local on a private Ray.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the paired differences, ``overall`` and ``per_class``. ``worse`` and
        ``better`` list the overall figures in which the candidate differs beyond chance.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.compare("runs/first", "runs/first", "flows.csv")
        >>> result["overall"]["macro_f1"]["difference"], result["worse"]
        (0.0, [])
    """

def assess(
    model: PathLike | Model,
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    benign: str | None = None,
    threats: PathLike | Table | None = None,
    levels: str | Sequence[float] | None = None,
    window: str | int | None = None,
    by: str | None = None,
    fail_above: str | float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    address: str | None = None,
    progress: Progress | None = None,
) -> AssessResult:
    """Give each window of flows a situation value, an interval, a level and a threat load.

    Args:
        model: A run folder, or the model folder in it.
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        benign: The class of benign traffic. Default: found by its name.
        threats: Each class's impact: a table of class and impact, or a JSON or YAML file.
        levels: The situation values at which guarded, elevated, high and severe begin. Default:
            the model's, or 1.5,3,5,7.
        window: The length of a window: a time span, or a number of flows. Default: 5min if the
            flows have times, and else 1000.
        by: Assess each value of this column separately.
        fail_above: Raise the alarm (exit status 1) for a window above this level or value.
        out: Write a report and windows.csv to this folder.
        overwrite: Replace the run that out= holds.
        address: Read the files on this Ray cluster, or with local on a private Ray.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the ``windows``. With ``fail_above``, ``above`` counts those over the limit.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> model = distsec.load("runs/first")
        >>> window = distsec.assess(model, "flows.csv", window="1h")["windows"][0]
        >>> window["low"] <= window["situation"] <= window["high"]
        True
    """

def follow(
    model: PathLike | Model,
    data: PathLike,
    *,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    benign: str | None = None,
    threats: PathLike | Table | None = None,
    levels: str | Sequence[float] | None = None,
    window: str | int | None = None,
    by: str | None = None,
    fail_above: str | float | None = None,
    lateness: str | int = 600,
    state: PathLike | None = None,
    rotated: PathLike | Sequence[PathLike] = [],
    stop: Event | None = None,
    progress: Progress | None = None,
) -> Generator[FollowedWindow]:
    """Follow a growing log, and give each window as a line of JSON when it closes.

    Args:
        model: A run folder, or the model folder in it.
        data: The log to follow, on this machine.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        benign: The class of benign traffic. Default: found by its name.
        threats: Each class's impact: a table of class and impact, or a JSON or YAML file.
        levels: The situation values at which guarded, elevated, high and severe begin. Default:
            the model's, or 1.5,3,5,7.
        window: The length of a window: a time span, or a number of flows. Default: 5min if the
            flows have times, and else 1000.
        by: Assess each value of this column separately.
        fail_above: Raise the alarm (exit status 1) for a window above this level or value.
        lateness: How long a window waits for late flows. Default: 10min.
        state: The file for the position in the log. Default: one in ~/.local/state.
        rotated: A pattern for the log's rotated files, if their names are unusual.
        stop: Once this is set, the open windows are yielded as partial and the generator ends.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A generator of windows. A window comes again whenever a late flow revises it. A later
        call with the same options resumes where this one stopped.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> stop = threading.Event()
        >>> for window in distsec.follow("runs/first", "flows.csv", stop=stop):
        ...     stop.set()
        >>> window["partial"]
        True
    """

def context(
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    out: PathLike,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    parts: bool = False,
    span: str = "5min",
    address: str | None = None,
    progress: Progress | None = None,
) -> ContextResult:
    """Write flows with features of their source host's recent flows, for a served model.

    Args:
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        out: The .csv, .tsv or .parquet file to write.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        parts: Write out= as a new folder of Parquet files, each by the worker that made it.
        span: How far back from each flow to look. Default: 5min.
        address: Read the files on this Ray cluster, or with local on a private Ray.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the number of ``rows`` written to ``out``, and the ``columns`` that were
        added.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.context("flows.csv", out="with-context.csv", span="1min")["columns"][0]
        'host_flows_1min'
    """

def grade(
    table: PathLike | Table | Mapping[str, Any] | None = None,
    *,
    model: PathLike | Model | None = None,
    out: PathLike | None = None,
    example: bool = False,
    template: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
    lower: str | Sequence[str] = [],
    higher: str | Sequence[str] = [],
    criteria: PathLike | None = None,
    weights: Literal["equal", "given", "entropy", "critic"] | None = None,
    votes: PathLike | None = None,
    rho: float | None = None,
    spread: float = 0.25,
    target: str | None = None,
    sheet: str | None = None,
    name: str | None = None,
    drop: str | Sequence[str] = [],
    keep: str | Sequence[str] = [],
    progress: Progress | None = None,
) -> GradeResult | Any:
    """Grade and rank cities or sites from a table of indicators.

    Args:
        table: A CSV, xlsx or Parquet file with a row for each city or site.
        model: Grade against the frozen reference of an earlier run.
        out: Write a report, ranking.csv and the model to this folder.
        example: Grade the ten cities of the GRA-BPNN paper.
        template: Write the example's table and criteria to this folder, for editing.
        seed: The seed of every random choice. Default: 0.
        overwrite: Replace the run that out= holds.
        lower: The indicators in which lower is better.
        higher: The indicators in which higher is better.
        criteria: A table with the columns criterion, direction, target, weight and group.
        weights: How to weigh the indicators. Default: given if the criteria have weights, and
            else equal.
        votes: A table of experts' votes. An indicator stays if half of them keep it.
        rho: The distinguishing coefficient of grey relational analysis. Default: 0.5.
        spread: How far the weights are varied to find each rank's interval. Default: 0.25.
        target: A column of expert scores for the network to learn.
        sheet: The workbook's sheet. Default: detected.
        name: The column that names the rows. Default: detected.
        drop: Leave this column out.
        keep: Grade a column or row that is left out by default.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict whose ``alternatives`` have each row's grade, level, rank and rank interval.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> sites = {"site": ["A", "B", "C"], "patched": [0.9, 0.7, 0.8], "incidents": [2, 9, 4]}
        >>> result = distsec.grade(sites, higher="patched", lower="incidents")
        >>> [row["rank"] for row in result["alternatives"]]
        [1, 3, 2]
    """

def mine(
    data: PathLike | Sequence[PathLike],
    *,
    top: int | None = None,
    min_support: int | float | str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    epsilon: float = 1.0,
    labels: PathLike | None = None,
    exact: bool = False,
    max_vertices: int | None = None,
    max_patterns: int | None = None,
    internal: str | Sequence[str] = [],
    two_way: bool = False,
    source: str | None = None,
    destination: str | None = None,
    protocol: str | None = None,
    port: str | None = None,
    source_port: str | None = None,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    address: str | None = None,
    progress: Progress | None = None,
) -> PrivateResult | Any:
    """Find the frequent patterns of graphs or of hosts' traffic, with differential privacy.

    Args:
        data: Files of gSpan text, a TUDataset folder, or flow logs.
        top: Find the K most frequent patterns.
        min_support: Find the patterns that N graphs have, or a share of them such as 10%.
        out: Also write a run folder, with a report.
        overwrite: Replace the run that out= holds.
        epsilon: The privacy budget of the run, from 0.001. Default: 1.
        labels: A public list of the graphs' labels. Default: found privately.
        exact: Give the true supports, without privacy.
        max_vertices: The most vertices that a pattern may have. Default: 5 for flows, and 20
            for graphs in a private run.
        max_patterns: The most patterns to find. Default: 1,000, or 100,000 with exact=.
        internal: Count this public address range as internal.
        two_way: Each row of a table is a whole connection, which its source started.
        source: The column of the source host. Default: found by its name.
        destination: The column of the destination host. Default: found by its name.
        protocol: The column of the IP protocol. Default: found by its name.
        port: The column of the destination port. Default: found by its name.
        source_port: The column of the source port. Default: found by its name.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        address: Read large logs, and split a search with exact= and min_support=, on this
            cluster.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the ``patterns`` and their supports. Of a private run, only the folder
        ``release`` may be shared.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> from distsec.data.synthetic_hosts import host_flows
        >>> host_flows(1000, seed=0).to_pandas().to_csv("hosts.csv", index=False)
        >>> result = distsec.mine("hosts.csv", top=3, epsilon=1)
        >>> len(result["patterns"]), result["private"]
        (3, True)
    """

def forecast(
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    benign: str | None = None,
    threats: PathLike | Table | None = None,
    levels: str | Sequence[float] | None = None,
    out: PathLike | None = None,
    model: PathLike | Model | None = None,
    seed: int = 0,
    overwrite: bool = False,
    window: str = "5min",
    history: int = 16,
    horizon: int = 6,
    join: bool = False,
    by: str | None = None,
    label: str | None = None,
    blank_class: str | None = None,
    destination: str | None = None,
    nets: str | Sequence[str] = ["dp-alexnet", "alexnet", "cnn", "mlp", "lstm", "rnn"],
    folds: int = 2,
    epochs: float | None = None,
    address: str | None = None,
    workers: int | None = None,
    gpu: bool = False,
    wait: float = 0,
    synthetic: bool = False,
    progress: Progress | None = None,
) -> ForecastResult:
    """Forecast the situation of the next windows, with the best of six networks and two rules.

    Args:
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        benign: The class of benign traffic. Default: found by its name.
        threats: Each class's impact: a table of class and impact, or a JSON or YAML file.
        levels: The situation values at which guarded, elevated, high and severe begin. Default:
            the model's, or 1.5,3,5,7.
        out: The run folder to write. Training needs one.
        model: A situation model that scores the flows, or a saved forecaster to apply.
        seed: The seed of every random choice. Default: 0.
        overwrite: Replace the run that out= holds.
        window: The length of a window. Default: 5min.
        history: The number of past windows that a forecast looks at. Default: 16.
        horizon: The number of windows to forecast. Default: 6.
        join: Treat the files as one capture, as for rotated logs.
        by: Treat each value of this column as a capture.
        label: The class column. Default: found by its name.
        blank_class: The class of rows whose class is blank or Background.
        destination: The column of the destination host. Default: found by its name.
        nets: The networks to try, among dp-alexnet, alexnet, cnn, mlp, lstm, rnn. With none,
            only the two simple rules are tried. Default: all.
        folds: The number of refits in validation, and again in the test. Default: 2.
        epochs: The most epochs for each network. Default: 120, adjusted to give 300 to 4,000
            steps.
        address: Join this Ray cluster. Default: RAY_ADDRESS, or else a private local Ray.
        workers: Fit this many networks at once. Default: the free CPUs or GPUs, up to 8.
        gpu: Fit each network on a GPU.
        wait: Wait this many minutes for a cluster that is busy or can grow. Default: 0.
        synthetic: Mark the model as trained on generated data.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the ``forecasts`` and their intervals. After training it also has the errors
        of all ``methods``, and the path of the saved ``model``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.forecast(
        ...     "flows.csv", out="runs/next", window="30s", nets="none", horizon=3
        ... )
        >>> [forecast["ahead"] for forecast in result["forecasts"]]
        [1, 2, 3]
    """

def reliability(
    spec: PathLike,
    *,
    patterns: PathLike | None = None,
    confidence: float | str = 0.95,
    out: PathLike | None = None,
    overwrite: bool = False,
    method: Literal["exact", "monte-carlo"] | None = None,
    samples: int = 1000000,
    seed: int = 0,
    address: str | None = None,
    progress: Progress | None = None,
) -> ReliabilityResult:
    """Say how likely a system is to work, and which part to fix first.

    Args:
        spec: A description of the system, such as those in jobs/specs/.
        patterns: Rate the patterns in this run folder or release of `mine`.
        confidence: The confidence level of bounds and intervals. Default: 95%.
        out: Also write a run folder, with plots.
        overwrite: Replace the run that out= holds.
        method: How to work out the reliability. Default: exact where that is feasible.
        samples: The number of samples to draw. Default: 1,000,000.
        seed: The seed of the samples. Default: 0.
        address: Draw the samples on this Ray cluster.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the system's ``reliability`` and bounds, and its ``components`` in order of
        importance.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> 0.9 < distsec.reliability("jobs/specs/cellular.yaml")["reliability"] < 1
        True
    """

def reproduce(
    study: Literal["thresholds", "ablation", "convergence", "classifiers"],
    data: PathLike | Table | Sequence[PathLike | Table],
    *,
    out: PathLike,
    time: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    first_hour: int | None = None,
    source: str | None = None,
    link_header: int | None = None,
    benign: str | None = None,
    threats: PathLike | Table | None = None,
    levels: str | Sequence[float] | None = None,
    test: PathLike | Table | None = None,
    label: str | None = None,
    blank_class: str | None = None,
    drop: str | Sequence[str] = [],
    keep: str | Sequence[str] = [],
    categorical: str | Sequence[str] = [],
    context: str | None = None,
    seed: int = 0,
    address: str | None = None,
    wait: float = 0,
    resume: bool = False,
    overwrite: bool = False,
    synthetic: bool = False,
    trials: int = 100,
    repeats: int = 3,
    searcher: Literal["ssa-paper", "ssa"] = "ssa-paper",
    workers: int | None = None,
    progress: Progress | None = None,
) -> ReproduceResult:
    """Run a study of the SSA-LightGBM paper, and compare with its published figures.

    Args:
        study: The study to run: thresholds (Table 2), ablation (Figure 3), convergence (Figure
            4) or classifiers (Tables 5 and 6).
        data: Files or folders of flows: CSV, Parquet, or Zeek, Suricata or Argus logs.
        out: The run folder to write.
        time: The column that says when a flow began. Default: found.
        date_order: Whether the day or the month comes first in a date such as 03/04/2024.
        first_hour: The hour at which each day's capture began, for CICFlowMeter's times without
            AM or PM.
        source: The column of the source host. Default: found by its name.
        link_header: The bytes that Suricata or Argus counted before each IP header. Default:
            14, or 0 if the log shows raw IP.
        benign: The class of benign traffic. Default: found by its name.
        threats: Each class's impact: a table of class and impact, or a JSON or YAML file.
        levels: The situation values at which guarded, elevated, high and severe begin. Default:
            the model's, or 1.5,3,5,7.
        test: Test on this file or folder. Default: a held-out part of the data.
        label: The class column. Default: found by its name.
        blank_class: The class of rows whose class is blank or Background.
        drop: Leave this column out.
        keep: Use a column that is dropped by default.
        categorical: Read this column's numbers as categories.
        context: Add features that describe what each source host did in this span, such as
            5min.
        seed: The seed of every random choice. Default: 0.
        address: Join this Ray cluster. Default: RAY_ADDRESS, or else a private local Ray.
        wait: Wait this many minutes for a cluster that is busy or can grow. Default: 0.
        resume: Continue an interrupted run.
        overwrite: Replace the run that out= holds.
        synthetic: Mark the model as trained on generated data.
        trials: The number of trials in each search. Default: 100.
        repeats: The number of runs of each variant in convergence. Default: 3.
        searcher: Move the birds by the SSA-LightGBM paper's equations, or as `tune` does.
            Default: ssa-paper.
        workers: Run this many trials at once. Default: as many as fit the free CPUs.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the study's ``tables``, whose rows hold the measured and the published
        figures.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.reproduce("thresholds", "flows.csv", out="runs/thresholds")
        >>> len(result["tables"])
        1
    """

def scale(
    job: PathLike,
    *,
    out: PathLike | None = None,
    nodes: int | str | Sequence[int] = [1, 2],
    sizes: float | str | Sequence[float] = [1.0],
    weak: bool = False,
    nets: str | Sequence[str] = [],
    steps: int | None = None,
    replicas: int | str | Sequence[int] = [1, 2],
    requests: int = 500,
    request_rows: int = 1000,
    repeats: int = 3,
    resume: bool = False,
    overwrite: bool = False,
    address: str | None = None,
    cpus_per_node: int | None = None,
    gpus_per_node: int = 0,
    wait: float = 0,
    bandwidth: float = 10.0,
    latency: float = 0.1,
    set: Sequence[str] | Mapping[str, Any] | None = [],
    progress: Progress | None = None,
    **settings: Any,
) -> ScaleResult:
    """Time a train, tune or assess job over nodes and data sizes, or serve over replicas.

    Args:
        job: A job file, such as those in jobs/.
        out: The run folder to write. Default: runs/JOB_ID.
        nodes: The numbers of nodes to time. Default: 1,2.
        sizes: The shares of the job's data to time, each up to 1. Default: 1.
        weak: Let the data grow with the nodes, so that only the most nodes get all of it.
        nets: The networks to time, for a train job. Default: the job's network.
        steps: The number of steps at size 1, for a train job. Default: the job's.
        replicas: The numbers of replicas to time. Default: 1,2.
        requests: The number of requests in a run. Default: 500.
        request_rows: The number of rows in a request. Default: 1,000.
        repeats: The number of runs of each point. Default: 3.
        resume: Continue an interrupted run.
        overwrite: Replace the run that out= holds.
        address: A cluster's HOST:PORT, or the URL of its Jobs API. Default:
            RAY_API_SERVER_ADDRESS or RAY_ADDRESS, or else nodes on this machine.
        cpus_per_node: The number of CPUs to use on each node. Default: all of them, or an equal
            share of this machine.
        gpus_per_node: The number of GPU workers on each node, for a train job. Default: 0.
        wait: Wait this many minutes for a cluster that is busy or can grow. Default: 0.
        bandwidth: Network bandwidth per node, in Gbit/s. Default: 10.
        latency: Network latency per message, in milliseconds. Default: 0.1.
        set: Replace a setting of the job file.
        progress: A distsec.core.progress.Progress that is told what the command is doing.
        **settings: Options of the job's command, which replace the file's.

    Returns:
        A dict with the measured ``points`` and their SpeedUp, and the ``projections`` for more
        nodes.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> result = distsec.scale(
        ...     "jobs/tune.yaml", set={"trials": 2}, nodes=1, cpus_per_node=1, repeats=1
        ... )
        >>> result["points"][0]["speedup"]
        1.0
    """

def export(
    model: PathLike,
    *,
    to: Literal["mlflow"],
    out: PathLike = "mlflow-model",
    progress: Progress | None = None,
) -> ExportResult:
    """Write a situation model as a folder that MLflow loads.

    Args:
        model: A run folder, or the model folder in it.
        to: The format to write.
        out: The new folder to write, on this machine. Default: mlflow-model.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the folder under ``out``, and the model's ``version``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.export("runs/first", to="mlflow", out="exported")["out"]
        'exported'
    """

def serve(
    models: Mapping[str, PathLike] | Sequence[str],
    *,
    host: str | None = None,
    port: int | None = None,
    replicas: int | str = "1",
    api_key_file: PathLike | None = None,
    watch: bool = True,
    address: str | None = None,
    detach: bool = False,
    log: PathLike | None = None,
    say: Callable[[str], None] | None = None,
    progress: Progress | None = None,
) -> AbstractContextManager[ServeResult]:
    """Serve models over HTTP until stopped.

    Args:
        models: Each model's name in URLs, and its run or model folder.
        host: The address to listen on. Any but loopback needs an API key. Default: 127.0.0.1.
        port: The port to listen on. With 0, a free one is taken. Default: 8000.
        replicas: The number of processes for each model. A range autoscales. Default: 1.
        api_key_file: A file that holds the API key. Default: DISTSEC_API_KEY, if that is set.
        watch: Deploy a model again when its folder changes. Default: on.
        address: Join this Ray cluster. Default: RAY_ADDRESS, or else a private local Ray.
        detach: Leave the models running on the joined cluster, and exit.
        log: Write Ray's messages to this file.
        say: A function that is told of the start-up and of each update.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A context manager. The models are served for the length of its block, which gets a dict
        with the server's ``url`` and each model's routes.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> with distsec.serve({"flows": "runs/first"}, port=0) as server:
        ...     requests.get(f"{server['url']}/healthz").status_code
        200
    """

def submit(
    job: PathLike,
    *,
    set: Sequence[str] | Mapping[str, Any] | None = [],
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    address: str | None = None,
    detach: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> JobResult:
    """Send a job file to a cluster, show its log, and fetch its results.

    Args:
        job: A job file, such as those in jobs/.
        set: Replace a setting of the job file.
        out: Where to write. Default: the job's out, or else runs/JOB_ID.
        resume: Continue an interrupted run.
        overwrite: Replace the run that out= holds.
        address: The URL of the cluster's Jobs API, such as http://HOST:8265. Default:
            RAY_API_SERVER_ADDRESS, or else the job runs here.
        detach: Return once the job is submitted, and do not wait.
        progress: A distsec.core.progress.Progress that is told what the command is doing.
        **settings: Options of the job's command, which replace the file's.

    Returns:
        A dict with the ``job_id``, its ``status`` and the command's ``result``. A job that
        fails on a cluster raises nothing, so read its status.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.submit("jobs/grade.yaml", out="runs/cities")["status"]
        'SUCCEEDED'
    """

def run(
    job: PathLike,
    *,
    set: Sequence[str] | Mapping[str, Any] | None = [],
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    address: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Run a job file in this process, as it would run under `ray job submit`.

    Args:
        job: A job file, such as those in jobs/.
        set: Replace a setting of the job file.
        out: Where to write. Default: the job's out, or else runs/JOB_ID.
        resume: Continue an interrupted run.
        overwrite: Replace the run that out= holds.
        address: Join this Ray cluster. Default: RAY_ADDRESS, or else a private local Ray.
        progress: A distsec.core.progress.Progress that is told what the command is doing.
        **settings: Options of the job's command, which replace the file's.

    Returns:
        The result of the job's command, with the ``command`` and the ``job_id``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.run("jobs/grade.yaml", set={"rho": 0.4}, out="runs/cities")["rho"]
        0.4
    """

def list_jobs(*, address: str | None = None, progress: Progress | None = None) -> JobList:
    """List a cluster's jobs, the newest first.

    Args:
        address: The URL of the cluster's Jobs API, such as http://HOST:8265. Default:
            RAY_API_SERVER_ADDRESS.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict whose ``jobs`` have each job's ``job_id``, ``command`` and ``status``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.list_jobs(address=url)["jobs"][0]["job_id"] == job_id
        True
    """

def job_logs(
    job_id: str,
    *,
    address: str | None = None,
    follow: bool = False,
    progress: Progress | None = None,
) -> JobLogs:
    """Show a job's log.

    Args:
        job_id: The job's id, as `submit` and `jobs list` show it.
        address: The URL of the cluster's Jobs API, such as http://HOST:8265. Default:
            RAY_API_SERVER_ADDRESS.
        follow: Show the log as it grows, and end with the job's exit status.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the job's ``status`` and its ``logs``.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.job_logs(job_id, address=url, follow=True)["status"]
        'SUCCEEDED'
    """

def stop_job(
    job_id: str, *, address: str | None = None, progress: Progress | None = None
) -> JobResult:
    """Stop a job, and wait until it has stopped. It can be resumed later.

    Args:
        job_id: The job's id, as `submit` and `jobs list` show it.
        address: The URL of the cluster's Jobs API, such as http://HOST:8265. Default:
            RAY_API_SERVER_ADDRESS.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the job's ``status``. A job that had ended keeps its own.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.stop_job(job_id, address=url)["status"] in ("STOPPED", "SUCCEEDED")
        True
    """

def fetch_job(
    job_id: str,
    *,
    address: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> JobResult:
    """Copy the run folder or predictions of a job that has ended to this machine.

    Args:
        job_id: The job's id, as `submit` and `jobs list` show it.
        address: The URL of the cluster's Jobs API, such as http://HOST:8265. Default:
            RAY_API_SERVER_ADDRESS.
        out: Where to put the results. Default: runs/JOB_ID.
        overwrite: Replace the run that out= holds.
        progress: A distsec.core.progress.Progress that is told what the command is doing.

    Returns:
        A dict with the job's ``status`` and ``result``, and the ``out`` with its files.

    Raises:
        InputError: The input or an option is wrong. The message says how to fix it.

    Example:
        >>> distsec.fetch_job(job_id, address=url, out="runs/fetched")["out"]
        'runs/fetched'
    """
