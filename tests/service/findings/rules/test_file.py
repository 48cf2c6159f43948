import pytest
from hypothesis import given
from hypothesis import strategies as st

from urlsift.service.core.errors import UserError
from urlsift.service.findings.rules import NewRule, read_rules, rules_text

RULES = """# Ours
[[rule]]
client = "192.0.2.0/24"
reason = "The yearly test"
expires = 2030-01-31
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "rules.toml"

    def read(data):
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_rules(path).items

    return read


def test_a_file_from_windows_reads_the_same(read):
    (rule,) = read(RULES)
    assert (rule.client, rule.expires.isoformat()) == ("192.0.2.0/24", "2030-01-31T00:00:00+00:00")
    assert read("\ufeff" + RULES.replace("\n", "\r\n")) == [rule]


@given(st.text(min_size=1).filter(lambda text: text == text.strip()))
def test_what_is_written_is_read_back_and_is_safe_to_print(read, text):
    written = rules_text([NewRule(parameter=text[:100] + "x", reason=text)] * 2)
    assert [rule.reason for rule in read(written)] == [text] * 2
    assert written.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (RULES + RULES.replace("client", "clients"), "rule 2: clients: not one of host, path"),
        (RULES.replace("/24", "/99"), "rule 1: client: must be an address"),
        (RULES.replace("2030-01-31", "7"), "rule 1: expires: must be a day"),
        (RULES.replace("reason", "#"), "rule 1: reason: Field required"),
        (RULES.replace("[[rule]]", "[rule]"), "begin each rule with"),
        (RULES.replace("[[rule]]", "[[rules]]"), "begin each rule with"),
        ("192.0.2.0/24", "not a TOML file.*line 1"),
        (RULES.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_place(read, data, message):
    with pytest.raises(UserError, match=message):
        read(data)
