"""The types of options, which take values as people type them."""

import os
from contextlib import suppress
from ipaddress import ip_network
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from distsec.deep.architecture import Net
from distsec.situation.scale import Cuts
from distsec.situation.windows import Window, seconds_in


def _path(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike | int | float):
        raise ValueError("it should be a path")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _lower(word: Any) -> str:
    return str(word).lower()


def _files(value: Any) -> Any:
    if hasattr(value, "columns"):  # A DataFrame would pass for the list of its columns' names.
        raise ValueError(
            "it should be paths. Save the rows, or score them with a model's `predict`"
        )
    return _one_or_many(value)


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _listed(value: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    return [item.strip() if isinstance(item, str) else item for item in items]


def _nets(value: Any) -> list[str]:
    names = list(dict.fromkeys(map(_lower, _listed(value))))
    return list(get_args(Net)) if names == ["all"] else names


def _span(text: str) -> str:
    if not (seconds := seconds_in(text)):
        raise ValueError("it should be whole seconds with a unit, such as 30s, 5min or 1h")
    return str(Window(seconds, timed=True))


def _lateness(value: Any) -> int:
    text = str(value).strip()
    seconds = seconds_in(text + "s" * text.isdigit())
    if seconds is None:
        raise ValueError("it should be whole seconds, such as 0s, 90s, 10min or 1h")
    return seconds


def _rate(value: Any) -> Any:
    is_percent = isinstance(value, str) and value.strip().endswith("%")
    return float(value.strip()[:-1]) / 100 if is_percent else value


def _below_one(rate: float) -> float:
    if rate >= 1:
        raise ValueError("it should be less than 1, or a percentage below 100 with its % sign")
    return rate


def _support(value: Any) -> int | float:
    text = str(value).strip()
    with suppress(ValueError):
        number = float(_rate(text))
        if 0 < number < 1 or (number == 1 and text.endswith("%")):
            return number
        if text.isdecimal() and 1 <= number < 1e15:  # 1.0 could be one graph or all.
            return int(number)
    raise ValueError("it should be a number of graphs, or a share of them such as 10%")


def _networks(value: Any) -> list[str]:
    texts = [text for each in _listed(value) for text in _listed(each) if text]
    return [str(ip_network(text, strict=False)) for text in texts]


def _ascending(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("it should name at least one")
    return sorted(set(values))


Uri = Annotated[str, Field(min_length=1), BeforeValidator(_path)]
Uris = Annotated[list[Uri], BeforeValidator(_files), Field(min_length=1)]
ONE_OR_MANY = BeforeValidator(_one_or_many)
Names = Annotated[list[str], ONE_OR_MANY]
Levels = Annotated[Cuts, BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Count = Annotated[int, Field(ge=1)]
Wait = Annotated[float, Field(ge=0, le=1440)]
"""Minutes."""
Span = Annotated[str, AfterValidator(_span)]
LinkHeader = Annotated[int, Field(ge=0, le=200)]


Rate = Annotated[float, Field(ge=0), AfterValidator(_below_one), BeforeValidator(_rate)]
Lateness = Annotated[int, BeforeValidator(_lateness)]
"""Seconds."""
Support = Annotated[Any, BeforeValidator(_support)]
"""A number of graphs or, as a float, a share of them."""
Networks = Annotated[list[str], BeforeValidator(_networks)]
Nets = Annotated[list[Net], BeforeValidator(_nets)]
LOWER, LISTED, ASCENDING = (
    BeforeValidator(_lower),
    BeforeValidator(_listed),
    AfterValidator(_ascending),
)
