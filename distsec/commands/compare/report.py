"""The report of ``compare``."""

from markupsafe import Markup

from distsec.commands.compare.display import conclusion, in_points
from distsec.commands.compare.result import CLASS_FIGURES, OVERALL_FIGURES, CompareResult
from distsec.core.report.page import render_page
from distsec.core.report.svg import BLUE, INK, ORANGE, new_figure, to_svg

_COLOURS = {"better": BLUE, "worse": ORANGE, "within chance": "#8a94a0"}


def render(result: CompareResult) -> str:
    """Return the HTML report of a result."""
    return render_page(
        "commands/compare/report.html",
        result,
        plot=_class_plot(result),
        conclusion=conclusion(result),
        in_points=in_points,
        overall_figures=OVERALL_FIGURES,
        class_figures=CLASS_FIGURES,
        colours=_COLOURS,
    )


def _class_plot(result: CompareResult) -> Markup:
    """Plot each class's differences with their intervals, a panel for each figure."""
    classes = result["per_class"]
    with new_figure(1 + 0.25 * len(classes)) as figure:
        panels = figure.subplots(1, len(CLASS_FIGURES), sharey=True)
        for axes, (key, title) in zip(panels, CLASS_FIGURES.items(), strict=True):
            axes.axvline(0, color=INK, linewidth=0.8)
            axes.set(title=title, xlabel="Candidate less model, in points")
            for row, of_class in enumerate(classes.values()):
                if each := of_class["figures"].get(key):
                    colour = _COLOURS[each["verdict"]]
                    axes.plot([100 * end for end in each["interval"]], [row, row], color=colour)
                    axes.plot(100 * each["difference"], row, "o", color=colour)
        panels[0].set_yticks(range(len(classes)), list(classes))
        panels[0].invert_yaxis()
        return to_svg(figure)
