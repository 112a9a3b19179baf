"""The steps that the studies of the SSA-LightGBM paper share, all on one split."""

import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distsec.cluster.capacity import WorkerSpec
from distsec.cluster.executor import Executor
from distsec.commands.reproduce.baselines import lightgbm_predictions
from distsec.commands.reproduce.options import ReproduceOptions
from distsec.commands.tune.blocks import Block
from distsec.commands.tune.journal import select_once
from distsec.commands.tune.prepare import Prepared
from distsec.commands.tune.run import run as tune
from distsec.commands.tune.search import run_trials
from distsec.core.progress import Progress
from distsec.core.runs.journal import Journal
from distsec.methods.boosting.easy_row_sampling import sample_easy_rows
from distsec.methods.boosting.feature_map import FeatureMap
from distsec.methods.boosting.objective import Objective
from distsec.methods.boosting.rows import Rows
from distsec.methods.boosting.selection import Selection, select_features
from distsec.methods.boosting.spaces import TABLE_4, TABLE_4_ROUNDS, FitLimits
from distsec.methods.boosting.study import Study, TrialBudget
from distsec.methods.boosting.trial import Trial
from distsec.models.load import load
from distsec.models.scorer import Scores
from distsec.scoring.model import SituationModel

_DEFAULT_ROUNDS = 100
_LAG = 4
"""Below the population, whatever the cluster, so that the birds learn from one another."""


@dataclass(frozen=True)
class Experiment:
    """The data, workers and journal of one study."""

    prepared: Prepared
    test: Block
    options: ReproduceOptions
    executor: Executor
    worker_spec: WorkerSpec
    journal: Journal
    progress: Progress

    @cached_property
    def _rows(self) -> Rows:
        return sample_easy_rows(self.prepared.sample.for_trials(), self.options.seed)[0]

    @cached_property
    def _test_x(self) -> np.ndarray:
        return self.test.matrix()

    @cached_property
    def selection(self) -> Selection:
        """ICA, the fused weights, and the threshold that validation accuracy chooses."""
        self.progress.stage("Choosing features")
        names = self.prepared.inputs.names
        objective = Objective("accuracy")
        seed = self.options.seed
        rows = self.executor.share(self._rows)
        return select_once(
            self.journal,
            lambda: select_features(rows, names, "paper", objective, self.executor, seed),
        )

    def transformed(self, features: FeatureMap) -> tuple[Rows, np.ndarray]:
        """Return the development rows and the matrix of test rows, with these features."""
        return features.transform(self._rows), features.apply(self._test_x, self._rows.categories)

    def submit_lightgbm(self, features: FeatureMap, study: Study | None = None) -> Any:
        """Start a task that predicts the test rows, with default settings or a search's best."""
        settings: Any = ({}, _DEFAULT_ROUNDS)
        if study:
            trial, outcome = study.ranking()[0]
            settings = (trial.params, outcome.rounds)
        data = self.transformed(features)
        return self.executor.submit(lightgbm_predictions, *data, self.options.seed, *settings)

    def gather(self, handles: dict[Any, Any]) -> dict[Any, np.ndarray]:
        """Wait for tasks, and return each one's predictions under its key."""
        return dict(zip(handles, self.executor.gather(list(handles.values())), strict=True))

    def search(self, name: str, features: FeatureMap, repeat: int = 0, **variant: bool) -> Study:
        """Search Table 4's ranges for accuracy. The journal keeps the trials under ``name``."""
        self.progress.stage(f"Searching: {name}")
        options = self.options
        entry_kind = f"trial of {name}"

        def record(trial: Trial) -> None:
            self.journal.append(entry_kind, trial.model_dump(mode="json"))
            self.progress.count("Trial", len(study.trials), options.trials)

        study = Study(
            Objective("accuracy", with_rule=False),
            TrialBudget(
                options.trials, None, time.monotonic(), FitLimits(most_rounds=TABLE_4_ROUNDS)
            ),
            lag=_LAG,
            finished=map(Trial.model_validate, self.journal.entries(entry_kind)),
            on_trial=record,
        )
        tuning = options.for_tune(searcher=options.searcher, seed=options.seed + repeat, **variant)
        run_trials(study, features.transform(self._rows), tuning, self.worker_spec, TABLE_4)
        return study

    def tune_with_defaults(self) -> tuple[SituationModel, Scores]:
        """Run ``tune`` with its default settings, and return its model and test scores."""
        self.progress.say("Tuning with distsec's defaults.")
        with tempfile.TemporaryDirectory(prefix="distsec") as out:
            tune(self.options.for_tune(out=out), self.progress)
            model = load(out, "situation")
        return model, model.classifier.score(self._test_x)
