"""Reads the values that a user allows LightGBM's parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from distsec.core.errors import InputError
from distsec.core.spelling import spell
from distsec.core.storage import Location
from distsec.core.text import did_you_mean
from distsec.io.names import folded_name
from distsec.io.yaml_document import Document, read_document
from distsec.methods.boosting.spaces import Value

ROUNDS = "n_estimators"
_VALUES_IN_A_RANGE = 101
_FORMS = "a value, [LOW, HIGH], {low: LOW, high: HIGH, log: true} or {choices: [A, B, ...]}"


class Parameter(NamedTuple):
    """The values that a parameter can take, its other names, and LightGBM's default."""

    kind: type
    lowest: float
    highest: float = math.inf
    aliases: str = ""
    default: Value = 0


PARAMETERS = {
    ROUNDS: Parameter(int, 1, 5000, "num_iterations num_boost_round num_trees"),
    "learning_rate": Parameter(float, 0.0001, 1, "eta shrinkage_rate"),
    "max_depth": Parameter(int, -1, 1000),
    "num_leaves": Parameter(int, 2, 1024, "max_leaves"),
    "bagging_fraction": Parameter(float, 0.01, 1, "subsample"),
    "feature_fraction": Parameter(float, 0.01, 1, "colsample_bytree"),
    "lambda_l1": Parameter(float, 0, aliases="reg_alpha"),
    "lambda_l2": Parameter(float, 0, aliases="reg_lambda"),
    "min_child_samples": Parameter(int, 1, 10**6, "min_data_in_leaf"),
    "min_gain_to_split": Parameter(float, 0, aliases="min_split_gain"),
    "class_balance": Parameter(float, 0, 1),
    "feature_fraction_bynode": Parameter(float, 0.01, 1, "colsample_bynode", 1),
    "min_sum_hessian_in_leaf": Parameter(float, 0, aliases="min_child_weight", default=0.001),
    "max_delta_step": Parameter(float, 0, default=2),
    "path_smooth": Parameter(float, 0),
    "extra_trees": Parameter(bool, 0, 1),
    "max_bin": Parameter(int, 2, 4095, default=255),
    "min_data_in_bin": Parameter(int, 1, 10**6, default=3),
    "min_data_per_group": Parameter(int, 1, 10**6, default=10),
    "max_cat_threshold": Parameter(int, 1, 1000, default=32),
    "max_cat_to_onehot": Parameter(int, 1, 1000, default=4),
    "cat_l2": Parameter(float, 0, default=10),
    "cat_smooth": Parameter(float, 0, default=10),
}
"""Those that shape the trees. Others would change what a model is, or how it is run."""
_BY_ALIAS = {
    alias: name for name, each in PARAMETERS.items() for alias in (name, *each.aliases.split())
}


def read_space(given: str | Mapping[str, Any]) -> dict[str, list[Value]]:
    """Read a YAML or JSON file or a mapping, and list the values of each parameter in order."""
    if isinstance(given, str):
        given = read_document(Location.of_file(given), "search space", "num_leaves: [16, 64]")
    space = {}
    for key in given.lines if isinstance(given, Document) else given:
        where = given.where(key) if isinstance(given, Document) else spell("space")
        name = _BY_ALIAS.get(folded_name(key))
        if name is None:
            hint = did_you_mean(key, _BY_ALIAS) or f" These can: {', '.join(PARAMETERS)}."
            raise InputError(f"{where}: {key!r} is not a parameter that can be set.{hint}")
        if name in space:
            raise InputError(f"{where}: {key} is another name for {name}. Give only one.")
        try:
            space[name] = sorted(set(_values(PARAMETERS[name], given.get(key))))
        except ValueError as error:
            raise InputError(f"{where}: {key} {error}.") from None
    return space


def _values(parameter: Parameter, written: Any) -> list[Value]:
    if isinstance(written, list | tuple) and len(written) == 2:
        written = {"low": written[0], "high": written[1]}
    elif isinstance(written, list | tuple):
        written = {"choices": written}
    if not isinstance(written, Mapping):
        return [_value(parameter, written)]
    choices = written.get("choices")
    if len(written) == 1 and choices and isinstance(choices, list | tuple):
        return [_value(parameter, each) for each in choices]
    if written.keys() - {"log"} != {"low", "high"}:
        raise ValueError(f"should be {_FORMS}")
    ends = sorted(_value(parameter, written[end]) for end in ("low", "high"))
    is_log = _value(Parameter(bool, 0, 1), written.get("log", False))
    if is_log and ends[0] <= 0:
        raise ValueError("should start above 0 to be searched on a log scale")
    spaced = (np.geomspace if is_log else np.linspace)(ends[0], ends[1], _VALUES_IN_A_RANGE)
    if parameter.kind is float:
        return [*ends, *(min(max(float(f"{each:.4g}"), ends[0]), ends[1]) for each in spaced)]
    return [parameter.kind(round(each)) for each in spaced]


def _value(parameter: Parameter, written: Any) -> Value:
    kind, lowest, highest, *_ = parameter
    try:
        value: Any = TypeAdapter(kind).validate_python(written)
    except ValidationError:
        value = math.nan
    if math.isfinite(value) and lowest <= value <= highest:
        return value
    if kind is bool:
        raise ValueError(f"should be true or false, not {written!r}")
    noun = "a whole number" if kind is int else "a number"
    upper = f" to {highest:,}" if math.isfinite(highest) else ""
    raise ValueError(f"should be {noun} from {lowest}{upper}, not {written!r}")
