"""Translates Ray Tune's domains into the dimensions of a search space."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Any

from ray.tune.search import sample

from distsec.methods.search.space import Dimension


def choices_of(domain: sample.Categorical) -> list[Any]:
    """Return a choice's options, with a repeated number or word counted once."""
    plain = (str, int, float, type(None))
    keyed = {
        (type(option), option) if isinstance(option, plain) else id(option): option
        for option in domain.categories
    }
    return list(keyed.values())


def dimension_of(path: tuple[Any, ...], domain: sample.Domain) -> Dimension:
    sampler = domain.get_sampler()
    step = None
    if isinstance(sampler, sample.Quantized):
        step = sampler.q
        sampler = sampler.get_sampler()
    log = isinstance(sampler, sample.LogUniform)
    try:
        if isinstance(domain, sample.Categorical):
            return Dimension(0, len(choices_of(domain)) - 1, step=1, ordered=False)
        if isinstance(domain, sample.Integer):
            # Tune leaves the upper bound out, unless the step is above 1.
            step = int(step or 1)
            high = domain.upper - 1 if step == 1 else domain.upper
            return Dimension(domain.lower, high, log, step)
        if isinstance(domain, sample.Float) and not isinstance(sampler, sample.Normal):
            return Dimension(domain.lower, domain.upper, log, step)
        raise ValueError("use a uniform, log-uniform, integer, quantised or choice domain")
    except ValueError as error:
        name = "/".join(map(str, path))
        raise ValueError(f"SparrowSearch cannot search {name!r}: {error}") from None


def number_in(config: Mapping[str, Any], path: tuple[Any, ...], domain: sample.Domain) -> float:
    """Return a configuration's value of a domain or, for a choice, its index."""
    name = "/".join(map(str, path))
    try:
        value: Any = config[name] if name in config else reduce(getitem, path, config)
        if isinstance(domain, sample.Categorical):
            return choices_of(domain).index(value)
        return float(value)
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"The point {config} has no value of the domain {name!r}") from None
