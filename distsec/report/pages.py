"""A report is a function of a command's result, so it can be drawn again from metrics.json."""

from collections.abc import Mapping
from typing import Any

import jinja2

from distsec.boosting import spelling
from distsec.dependability.spelling import nines
from distsec.report import (
    forecast_plots,
    grade_plots,
    pattern_plots,
    reliability_plots,
    reproduce_plots,
    scale_plots,
)
from distsec.report.flow_plots import LEVEL_COLOURS, convergence_plot, loss_plot, timeline_plot
from distsec.situation.scale import LEVELS
from distsec.situation.windows import THIN

_MOST_ROWS = 100
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("distsec.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    nines=nines,
    percent=lambda share: "–" if share is None else f"{share:.1%}",
    short=lambda value: (
        "–" if value is None else f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    ),
    fixed=lambda value, digits=3: "–" if value is None else f"{value:,.{digits}f}",
)
_TEMPLATES.globals.update(
    timeline_plot=timeline_plot,
    convergence_plot=convergence_plot,
    loss_plot=loss_plot,
    level_colours=dict(zip(LEVELS, LEVEL_COLOURS, strict=True)),
    thin=THIN,
)


def tune_page(result: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("tune.html").render(r=result)


def train_page(result: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("train.html").render(r=result)


def assess_page(result: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("assess.html").render(r=result)


def scale_page(result: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("scale.html").render(r=result, plots=scale_plots)


def mine_page(result: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("mine.html").render(r=result, plots=pattern_plots)


def forecast_page(result: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template("forecast.html").render(r=result, plots=forecast_plots)


def reliability_page(result: Mapping[str, Any]) -> str:
    template = _TEMPLATES.get_template("reliability.html")
    return template.render(r=result, plots=reliability_plots, most=_MOST_ROWS)


def reproduce_page(result: Mapping[str, Any]) -> str:
    template = _TEMPLATES.get_template("reproduce.html")
    return template.render(r=result, plots=reproduce_plots, spelling=spelling)


def grade_page(result: Mapping[str, Any]) -> str:
    shown = [result["alternatives"][row["row"]] | row for row in result["detail"]]
    return _TEMPLATES.get_template("grade.html").render(r=result, shown=shown, plots=grade_plots)
