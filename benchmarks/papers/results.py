"""What an experiment yields, and how it reaches the docs page."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from urlsift.featurizer.kernels.texts import Floats

# Text stays text and ids stay the same, so that a rerun changes only what was measured.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "urlsift"}


@dataclass(frozen=True)
class Result:
    """A table of figures, and perhaps a plot of it."""

    row_heading: str
    columns: Sequence[str]
    rows: Mapping[str, Floats]
    plot: Figure | None = None

    def markdown(self) -> str:
        lines = [[self.row_heading, *self.columns], ["---", *["--:"] * len(self.columns)]]
        lines += [[name, *(f"{x:.3f}" for x in row)] for name, row in self.rows.items()]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

    def write_into(self, page: Path, name: str) -> None:
        """Replace what stands between the page's `<!-- name -->` and `<!-- /name -->`."""
        block = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
        page.write_text(block.sub(f"\n{self.markdown()}\n\n", page.read_text("utf-8")), "utf-8")
        if self.plot is not None:
            with rc_context(_SVG_STYLE):
                self.plot.savefig(page.parent / "images" / f"{name}.svg", metadata={"Date": None})


def curves(setting: str, values: Sequence[float], aucs: Sequence[Mapping[str, float]]) -> Result:
    """Each method's AUC at each value of a setting, as a table and as lines."""
    methods = list(aucs[0])
    table = np.array([[point[method] for method in methods] for point in aucs])
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(values, table, marker="o", label=methods)
    axes.set(xlabel=setting, ylabel="mean ROC AUC")
    axes.grid(alpha=0.3)
    axes.legend()
    return Result(setting, methods, dict(zip(map(str, values), table, strict=True)), figure)


def averaged(trials: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {method: float(np.mean([trial[method] for trial in trials])) for method in trials[0]}
