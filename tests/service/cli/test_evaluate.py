import json
from html.parser import HTMLParser

import pytest
from typer.testing import CliRunner

from tests.support.programs import run_cli
from urlsift.service.cli.app import build_app
from urlsift.service.core.errors import UserError
from urlsift.service.reports.evaluation.measure import MAX_FAMILIES, MAX_MISTAKES

SQLI = "/item?id=1'+union+select+name,pass+from+users--"
XSS = "/search?q=<script>alert(document.cookie)</script>"
CORRECT = [
    (1, "sqli", SQLI),
    (1, "xss", XSS),
    *((0, "shop", f"/item?id={number}") for number in range(20)),
]


@pytest.fixture
def write_rows(tmp_path):
    def write(rows):
        path = tmp_path / "labelled.tsv"
        lines = ["\t".join(map(str, row)) + "\n" for row in [("label", "family", "url"), *rows]]
        path.write_text("".join(lines), encoding="utf-8")
        return path

    return write


def evaluate(*arguments):
    result = CliRunner().invoke(
        build_app(), ["evaluate", *map(str, arguments)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def figures_of(path, *options):
    return json.loads(evaluate(path, "--format", "json", *options))


def tags_of(html):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(html)
    return tags


def test_a_file_that_the_detector_gets_right_has_perfect_figures(write_rows):
    figures = figures_of(write_rows(CORRECT), "--top", 2, "--top", 500)

    assert (figures["attacks"], figures["benign"]) == (2, 20)
    assert figures["roc_auc"] == figures["average_precision"] == 1
    assert [point["recall"] for point in figures["recall_at_false_alarms"]] == [1, 1, 1]
    assert figures["precision_in_top"] == [
        {"k": 2, "precision": 1, "best_possible": 1},
        {"k": 22, "precision": 2 / 22, "best_possible": 2 / 22},
    ]
    assert figures["worst_false_alarms"] == figures["worst_misses"] == []


def test_mistakes_are_counted_by_family_and_listed_once_each(write_rows):
    wrong = [(0, "forum", SQLI), (0, "forum", SQLI), (1, "xss", "/about")]

    figures = figures_of(write_rows(CORRECT + wrong))

    assert (figures["verdicts"]["caught"], figures["verdicts"]["false_alarms"]) == (2, 2)
    assert [(f["name"], f["attack"], f["requests"], f["flagged"]) for f in figures["families"]] == [
        ("xss", True, 2, 1),
        ("sqli", True, 1, 1),
        ("shop", False, 20, 0),
        ("forum", False, 2, 2),
    ]
    (alarm,), (miss,) = figures["worst_false_alarms"], figures["worst_misses"]
    assert (alarm["url"], alarm["count"], alarm["evidence"]["name"]) == (SQLI, 2, "id")
    assert (miss["url"], miss["family"], miss["kind"]) == ("/about", "xss", None)


def test_long_lists_keep_their_worst_and_say_what_is_left_out(write_rows):
    missed = [(1, f"family {length}", "/item/" + "page/" * length) for length in range(60)]

    figures = figures_of(write_rows(CORRECT + missed))

    values = [miss["value"] for miss in figures["worst_misses"]]
    assert len(values) == MAX_MISTAKES
    assert values == sorted(values)
    assert (len(figures["families"]), figures["families_left_out"]) == (MAX_FAMILIES, 13)


@pytest.mark.parametrize(("output_format", "shown"), [("table", 5), ("html", MAX_MISTAKES)])
def test_a_list_that_is_cut_says_so(write_rows, output_format, shown):
    missed = [(1, "walk", f"/item/{number}") for number in range(60)]

    printed = evaluate(write_rows(CORRECT + missed * 2), "--format", output_format)

    assert f"Worst misses: {shown} of 60 URLs" in printed


def test_the_report_sets_a_parameters_name_as_code(write_rows):
    html = evaluate(write_rows([*CORRECT, (0, "shop", SQLI)]), "--format", "html")

    assert 'taken for sqli in <code class="sent">id</code>' in html
    assert "`" not in html.partition("<body")[2]


def test_a_csv_without_families_has_no_family_table(tmp_path):
    path = tmp_path / "labelled.csv"
    path.write_text(f'url,label\n"{SQLI}",attack\n/about,benign\n')

    printed = evaluate(path)

    assert "ROC AUC 1.0000" in printed
    assert "Too few benign requests to measure 1% or less." in printed
    assert "By family" not in printed


@pytest.mark.parametrize("output_format", ["table", "json", "html"])
def test_no_output_holds_a_secret_or_a_raw_control_character(write_rows, output_format):
    hostile = "\x1b[2J\u202e[/red]"
    rows = [(1, hostile, f"/login?password=hunter2&{hostile}"), (0, "a", SQLI + "&token=hunter2")]

    printed = evaluate(write_rows(CORRECT + rows), "--format", output_format)

    assert "[masked]" in printed
    assert "[/red]" in printed
    assert not any(text in printed for text in ("hunter2", "\x1b", "\u202e"))


def test_the_report_draws_two_curves_and_keeps_hostile_text_as_text(write_rows):
    html = evaluate(write_rows([*CORRECT, (0, "<img src=x>", XSS)]), "--format", "html")

    tags = tags_of(html)
    assert "&lt;script&gt;" in html
    assert "&lt;img src=x&gt;" in html
    assert not [
        tag for tag, attributes in tags if tag == "script" or {"src", "href"} & {*attributes}
    ]
    assert len([tag for tag, _ in tags if tag == "polyline"]) == 2


def test_the_roc_curve_of_a_perfect_ranking_goes_up_and_then_across(write_rows):
    tags = tags_of(evaluate(write_rows(CORRECT), "--format", "html"))

    roc = next(attributes["points"] for tag, attributes in tags if tag == "polyline").split()
    assert (roc[0], roc[-1]) == ("0,220", "400,0")
    assert all(point.startswith("0,") or point.endswith(",0") for point in roc)


def test_novelty_finds_what_a_trained_site_never_sees(write_rows, tmp_path):
    traffic, model = tmp_path / "traffic.txt", tmp_path / "site.npz"
    traffic.write_text("".join(f"/item?id={number}\n" for number in range(2000)))
    train = ["train", str(traffic), "--out", str(model)]
    assert CliRunner().invoke(build_app(), train, catch_exceptions=False).exit_code == 0
    path = write_rows([*CORRECT[2:], (1, "tampered", "/item?id=seven&price=0")])

    figures = figures_of(path, "--model", model, "--by", "novelty")

    assert (figures["by"], figures["roc_auc"]) == ("novelty", 1)


def test_novelty_needs_a_model_of_the_site(write_rows):
    with pytest.raises(UserError, match="knows no site"):
        evaluate(write_rows(CORRECT), "--by", "novelty")


@pytest.mark.parametrize(("rows", "missing"), [(CORRECT[:2], "benign"), (CORRECT[2:], "attacks")])
def test_a_file_with_one_label_gets_one_line(write_rows, rows, missing):
    evaluate(write_rows(CORRECT))  # a first use has more to say on standard error
    result = run_cli("evaluate", write_rows(rows))

    assert (result.returncode, result.stdout) == (1, "")
    understood, error = result.stderr.splitlines()
    assert understood.startswith("Read as csv.")
    assert error.startswith(f"urlsift: the file has no {missing}")
