from collections import Counter
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from urlsift.models.errors import ModelError
from urlsift.models.examples import KINDS, Example, load_examples
from urlsift.models.examples.loading import BUILT_IN_FOLDER
from urlsift.models.examples.templates import TemplateError, built_in_names, expand, parse


@pytest.fixture(scope="module")
def built_in():
    return load_examples()


@pytest.fixture
def load_own(tmp_path, built_in):
    """Write files into an extra folder, and return the examples that it adds or changes."""

    def load(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        known = set(built_in)
        return [example for example in load_examples(tmp_path) if example not in known]

    return load


def texts(source, count=100):
    return set(expand(parse(source, built_in_names()), count, source))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"{{7*7}} ${x} <a|b> \n #", {rb"{{7*7}} ${x} <a|b> \n #"}),
        ("a«b¦c«1¦2»¦»", {b"ab", b"ac1", b"ac2", b"a"}),
        ("a¦b¦", {b"a", b"b"}),
        ("«CR»«LF»«NUL»«xff»é", {b"\r\n\0\xff\xc3\xa9"}),
        ("«SP*1-3»«TAB*2»", {b" \t\t", b"  \t\t", b"   \t\t"}),
    ],
)
def test_a_template_expands_to_its_variants(source, expected):
    assert texts(source) == expected


def test_a_template_gives_no_more_than_its_count():
    assert len(texts("«hex*32»", count=7)) == 7


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"«»¦*-a1 ", "hex", "x0d", "«hex*3»"])).map("".join))
def test_any_line_is_expanded_within_bounds_or_refused(source):
    with suppress(TemplateError):
        assert all(
            0 < len(text) <= parse(source, built_in_names()).longest for text in texts(source, 3)
        )


def test_every_kind_has_many_examples(built_in):
    counts = Counter(example.kind for example in built_in)
    assert set(counts) == {None, *KINDS}
    assert min(counts.values()) >= 100


def test_the_cached_examples_are_those_of_a_fresh_draw(built_in):
    assert load_examples(BUILT_IN_FOLDER) == built_in


def test_no_example_names_a_real_host(built_in):
    namespaces = (b"www.w3.org", b"schema.org", b"specs.openid.net")
    for example in built_in:
        for address in example.text.split(b"://")[1:]:
            host = address.split(b"/")[0]
            if host.endswith((b".com", b".org", b".net")) and host not in namespaces:
                assert b"example" in host, example


@pytest.mark.parametrize(
    ("part", "url"),
    [("value", b"/page?q=/a&b=%#\xff"), ("key", b"/page?/a&b=%#\xff=1"), ("path", b"/a&b=%#\xff")],
)
def test_a_request_holds_its_example_under_one_encoding(part, url):
    sent = Example("xss", part, b"/a&b=%#\xff", "").request()["url"]
    assert unquote_to_bytes(sent) == url
    assert "#" not in sent


def test_a_user_agent_example_travels_in_the_header():
    assert Example(None, "user_agent", b"a/1", "").request() == {"url": "/", "user_agent": b"a/1"}


def test_an_extra_folder_adds_examples_and_shares_its_names(load_own):
    added = load_own(
        {
            "names.txt": "@define area = intranet\n@define area = extranet",
            "attacks/probe.txt": "# ours\n@part path\n/«area»/keys",
            "harmless/ours.txt": "@count 2\nticket-«n4»",
            "harmless/.ours.txt": "«an editor's copy",
            "README.md": "not an example",
        }
    )
    probes = {(example.part, example.text) for example in added if example.kind == "probe"}
    assert probes == {("path", b"/intranet/keys"), ("path", b"/extranet/keys")}
    assert [example.part for example in added if example.kind is None] == ["value", "value"]


def test_a_users_example_overrules_a_built_in_one(tmp_path, built_in):
    probe = next(example for example in built_in if example.kind == "probe")
    (tmp_path / "harmless").mkdir()
    (tmp_path / "harmless" / "ours.txt").write_bytes(b"@part path\n" + probe.text)
    assert [one.kind for one in load_examples(tmp_path) if one.text == probe.text] == [None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows_reads_the_same(load_own, encoding):
    added = load_own({"Attacks/XSS.TXT": "@part key \r\n\r\n  ours«1¦1»\r\n".encode(encoding)})
    assert [(one.kind, one.part, one.text) for one in added] == [("xss", "key", b"ours1")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("«a¦b", "never closed"),
        ("a»", "closes no group"),
        ("«nameless»", "«nameless» is not defined"),
        ("«hex*5-2»", "runs backwards"),
        ("«hex*999999»", "longer than 65,536 bytes"),
        ("«" * 5_000 + "a¦b" + "»" * 5_000, "nest more than"),
        ("@part body", "@part takes one of"),
        ("@part", "@part takes one of"),
        ("@count 0", "@count takes a number"),
        ("@define a b", "write a definition as"),
        ("@prat path", "@prat is not"),
        ("café".encode("latin-1"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_reported_with_its_file_and_line(load_own, line, message):
    content = b"fine\n" + (line if isinstance(line, bytes) else line.encode())
    with pytest.raises(ModelError, match=rf"xss\.txt:2: .*{message}"):
        load_own({"attacks/xss.txt": content})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"attacks/sql.txt": "a"}, "name the file after a kind"),
        ({"xss.txt": "a"}, "belong in attacks/ or harmless/"),
        ({"names.txt": "a"}, "only @define"),
        ({"harmless/a.txt": "plain".encode("utf-16")}, "UTF-8"),
        ({"harmless/a.txt": "plain".encode("utf-16-le")}, "UTF-8"),
    ],
)
def test_a_misplaced_or_unreadable_file_is_refused(load_own, files, message):
    with pytest.raises(ModelError, match=message):
        load_own(files)


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(ModelError, match="no such folder"):
        load_examples(tmp_path / "missing")
