"""The sparrow search as a Ray Tune searcher."""

import copy
import json
import math
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ray.tune.result import DEFAULT_METRIC
from ray.tune.search import Searcher, sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from distsec.methods.search.distinct import DistinctSearch
from distsec.methods.search.flock import Flock
from distsec.methods.search.paper import PaperFlock
from distsec.methods.search.space import Key, Space
from distsec.methods.search.sparrow import RandomFlock, SparrowFlock
from distsec.methods.search.tune_domains import choices_of, dimension_of, number_in

Variant = Literal["ssa", "ssa-paper", "random"]
_FLOCKS: dict[str, type[Flock]] = {
    "ssa": SparrowFlock,
    "ssa-paper": PaperFlock,
    "random": RandomFlock,
}


class SparrowSearch(Searcher):
    """Chaos-firefly sparrow search for any Tune trainable.

    It never waits for a generation to end and never suggests a configuration twice; a finite
    space ends the experiment when it is used up. A trial that fails or reports NaN counts as
    the worst. With ``reuse_actors``, set ``max_concurrent_trials`` too: without it Tune queues
    one trial at a time for any custom searcher, and may run them all on one actor.

    Args:
        space: Tune domains by name. Leave it out to use the Tuner's ``param_space``. Uniform,
            log-uniform, integer, quantised and choice domains are supported, and may be nested.
        metric: The result to optimise. Leave it out to use the ``TuneConfig``'s.
        mode: ``"min"`` or ``"max"``. Leave it out to use the ``TuneConfig``'s.
        points_to_evaluate: Configurations to suggest first, at which the first birds start. Each
            has a value for every domain. A number is moved to the nearest one in its domain.
        population: The number of birds, 2 or more. It need not match the concurrency.
        variant: ``"ssa"`` moves each bird relative to the flock. ``"ssa-paper"`` uses the
            equations that the SSA-LightGBM paper prints, which pull toward the origin.
            ``"random"`` is random search without repeats.
        chaos: Place the first birds by the chaotic map rather than uniformly.
        firefly: Add the firefly step to each generation.
        seed: Fixes the suggestions, given the same results in the same order.

    Raises:
        ValueError: For a grid search, a normal or ``sample_from`` domain, or an invalid option.

    Example:
        Pass it to a Tuner as ``tune.TuneConfig(search_alg=distsec.SparrowSearch())``, or drive
        it yourself, which needs no running Ray:

        >>> from ray import tune
        >>> searcher = distsec.SparrowSearch({"x": tune.uniform(-5, 5)}, "loss", "min", seed=0)
        >>> losses = {}
        >>> for trial in range(100):
        ...     x = searcher.suggest(str(trial))["x"]
        ...     losses[x] = (x - 2) ** 2
        ...     searcher.on_trial_complete(str(trial), {"loss": losses[x]})
        >>> round(min(losses, key=losses.get), 1)
        2.0
    """

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        *,
        points_to_evaluate: Sequence[Mapping[str, Any]] | None = None,
        population: int = 10,
        variant: Variant = "ssa",
        chaos: bool = True,
        firefly: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(metric=metric, mode=mode)
        if variant not in _FLOCKS:
            raise ValueError(f"variant must be one of {', '.join(_FLOCKS)}")
        if population < 2:
            raise ValueError("population must be at least 2")
        self._variant = variant
        self._settings: dict[str, Any] = {
            "population": population,
            "chaos": chaos and variant != "random",
            "firefly": firefly,
            "seed": secrets.randbits(63) if seed is None else seed,
        }
        self._template: dict[str, Any] = {}
        self._domains: list[tuple[tuple[Any, ...], sample.Domain]] = []
        self._points = list(points_to_evaluate or ())
        self._starts: list[Key] = []
        # In order: each suggestion as [trial id], each result as [trial id, loss], and each point
        # that was evaluated elsewhere as [its key, loss].
        self._history: list[list[Any]] = []
        if space:
            self._set_space(space)

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        """Take the metric, mode and space from the Tuner, unless they were given already."""
        self._metric = self._metric or metric
        self._mode = self._mode or mode
        if self._domains:
            return not any(parse_spec_vars(config or {})[1:])  # Tune refuses a second space.
        self._set_space(config)
        return True

    def suggest(self, trial_id: str) -> Any:
        """Return a new configuration, or ``Searcher.FINISHED`` if the space is used up."""
        self._require_space_and_mode()
        key = self._ask(trial_id)
        if key is None:
            return Searcher.FINISHED
        config = copy.deepcopy(self._template)
        for (path, domain), value in zip(self._domains, key, strict=True):
            if isinstance(domain, sample.Categorical):
                assign_value(config, path, choices_of(domain)[int(value)])
            else:
                assign_value(config, path, domain.cast(value))
        return config

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Remember a running trial's latest value of the metric."""
        metric = self._metric or DEFAULT_METRIC
        if metric in result:
            self._latest[trial_id] = result[metric]

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Tell the flock a trial's last value of the metric, or that it failed."""
        self.on_trial_result(trial_id, result or {})
        value = self._latest.pop(trial_id, None)
        if trial_id in self._running:
            self._tell(trial_id, self._loss(None if error else value))

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: float | None,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        """Tell the flock a result from elsewhere. That configuration will not be suggested.

        A pruned point without a value counts with the last of its ``intermediate_values``.
        """
        self._require_space_and_mode()
        if value is None and intermediate_values:
            value = intermediate_values[-1]
        self._add(self._key_of(parameters), self._loss(None if error else value))

    def get_state(self) -> dict[str, Any]:
        """Return the state of the search as plain data."""
        return {"settings": self._settings, "history": self._history, "starts": self._starts}

    def set_state(self, state: dict[str, Any]) -> None:
        """Continue a saved search over the same space, by replaying its history."""
        self._settings = state["settings"]
        self._history = state["history"]
        self._starts = list(map(tuple, state.get("starts", ())))
        self._points = []
        if self._domains:
            self._replay()

    def save(self, checkpoint_path: str) -> None:
        """Write the state of the search to a JSON file."""
        Path(checkpoint_path).write_text(json.dumps(self.get_state()))

    def restore(self, checkpoint_path: str) -> None:
        """Continue the search that ``save`` wrote."""
        self.set_state(json.loads(Path(checkpoint_path).read_text()))

    def _set_space(self, config: dict[str, Any]) -> None:
        _, self._domains, grids = parse_spec_vars(config)
        if grids:
            raise ValueError("SparrowSearch cannot use tune.grid_search; use tune.choice")
        self._template = config
        self._space = Space([dimension_of(path, domain) for path, domain in self._domains])
        self._starts += map(self._key_of, self._points)
        self._replay()

    def _require_space_and_mode(self) -> None:
        if not self._domains or self._mode not in ("min", "max"):
            raise RuntimeError(
                "SparrowSearch needs a search space and a mode ('min' or 'max'): pass them to it, "
                "or to the Tuner as param_space and TuneConfig(metric=..., mode=...)."
            )

    def _key_of(self, config: Mapping[str, Any]) -> Key:
        pairs = zip(self._domains, self._space.dimensions, strict=True)
        return tuple(
            dimension.nearest(number_in(config, path, domain))
            for (path, domain), dimension in pairs
        )

    def _loss(self, value: float | None) -> float:
        if value is None:
            return math.nan
        return -float(value) if self._mode == "max" else float(value)

    def _replay(self) -> None:
        self._search = DistinctSearch(_FLOCKS[self._variant](self._space, **self._settings))
        self._running: dict[str, Key] = {}
        self._latest: dict[str, Any] = {}
        history = self._history
        self._history = []
        for subject, *loss in history:
            if isinstance(subject, list):
                self._add(tuple(subject), *loss)
            elif loss:
                self._tell(subject, *loss)
            else:
                self._ask(subject)

    def _ask(self, trial_id: str) -> Key | None:
        key = next(filter(self._search.place, self._starts), None) or self._search.ask()
        if key is not None:
            self._running[trial_id] = key
            self._history.append([trial_id])
        return key

    def _tell(self, trial_id: str, loss: float) -> None:
        self._search.tell(self._running.pop(trial_id), loss)
        self._history.append([trial_id, loss])

    def _add(self, key: Key, loss: float) -> None:
        self._search.place(key)
        self._search.tell(key, loss)
        self._history.append([list(key), loss])
