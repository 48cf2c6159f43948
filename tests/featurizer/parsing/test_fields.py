import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import NAME_END, NAME_START, PART_NAMES


def split(url):
    fields = FieldSet.of_urls([url])
    parts = [PART_NAMES[part] for part in fields.parts]
    return list(zip(parts, fields.texts().to_pylist(), strict=True))


def test_a_target_has_a_path_then_a_key_and_a_value_for_each_parameter():
    assert split("/a/b?x=1&flag&y=p=q#z=2") == [
        ("path", b"/a/b"),
        ("key", b"x"),
        ("value", b"1"),
        ("key", b"flag"),
        ("value", b""),
        ("key", b"y"),
        ("value", b"p=q"),
        ("key", b"z"),
        ("fragment", b"2"),
    ]


@pytest.mark.parametrize("origin", ["http://example.com", "HTTPS://ann:pw@[2001:db8::1]:8443"])
def test_an_absolute_url_has_the_fields_of_its_target(origin):
    assert split(f"{origin}/a?x=1") == split("/a?x=1")


@pytest.mark.parametrize("url", ["http://${jndi:x}/a", "file:///etc/hosts", "example.com:25"])
def test_an_odd_scheme_or_host_stays_in_the_path(url):
    assert split(url) == [("path", url.encode())]


@pytest.mark.parametrize("value", [b"&#60;b&#x3e;", b"&lt;b&gt;&quot;"])
def test_unescaped_entities_do_not_end_a_value(value):
    assert split(b"/?q=" + value)[1:] == [("key", b"q"), ("value", value)]


def test_an_injected_key_keeps_what_follows_its_equals_sign():
    assert split("/?1'or'1'='1")[1] == ("key", b"1'or'1'='1")
    assert split("/?user%5Bname%5D=ann")[1] == ("key", b"user%5Bname%5D")


def test_a_slice_of_an_arrow_array_is_read_from_its_own_offset():
    fields = FieldSet.of_urls(pa.array(["/skip?a=1", "/b?k=v", None])[1:])
    assert fields.texts().to_pylist() == [b"/b", b"k", b"v", b""]
    assert fields.rows.tolist() == [0, 0, 0, 1]


def test_headers_follow_their_requests_fields():
    fields = FieldSet.of_requests(["/a", "/b"], ["agent", None], [None, "/from?x=1"])
    assert fields.texts().to_pylist() == [b"/a", b"agent", b"", b"/b", b"", b"/from?x=1"]


def test_a_single_string_is_not_taken_for_a_list_of_characters():
    with pytest.raises(TypeError, match="list of URLs"):
        FieldSet.of_urls("/a")


url_pieces = st.sampled_from([*"/?&#=%;ax1\0", "&#1", "&lt;", "http://", "%5B"])
urls = st.lists(url_pieces, max_size=12).map("".join)


@settings(derandomize=True, deadline=None)
@given(st.lists(urls, max_size=4))
def test_a_urls_fields_do_not_depend_on_its_neighbours(batch):
    together = FieldSet.of_urls(batch).texts().to_pylist()
    assert together == [text for url in batch for _, text in split(url)]


@settings(derandomize=True, deadline=None)
@given(urls.map(lambda url: "/" + url))
def test_splitting_loses_only_separators(url):
    fields = FieldSet.of_urls([url])
    path, *rest = fields.texts().to_pylist()
    names = fields.texts(NAME_START, NAME_END).to_pylist()[2::2]
    kept = path + b"".join(name + value for name, value in zip(names, rest[1::2], strict=True))
    assert kept.translate(None, b"?&#=") == url.encode().translate(None, b"?&#=")
