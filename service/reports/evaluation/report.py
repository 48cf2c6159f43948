"""An evaluation as one HTML file that needs no script and no network."""

from urlsift.service.reports.evaluation import charts, wording
from urlsift.service.reports.evaluation.measure import Evaluation
from urlsift.service.reports.html.document import render_document


def render_evaluation(evaluation: Evaluation, *, file: str, model: str) -> str:
    return render_document(
        "urlsift.service.reports.evaluation",
        "report",
        file=file,
        model=model,
        figures=evaluation.figures,
        wording=wording,
        charts=[charts.roc_chart(evaluation), charts.precision_chart(evaluation)],
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
