"""URLs with labels, to measure a model by."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.errors import UserError
from urlsift.service.core.text import printable
from urlsift.service.logs.formats import Reading
from urlsift.service.logs.reader import read_batches
from urlsift.service.logs.tally import Tally, quote_line
from urlsift.service.logs.text.blocks import display_name
from urlsift.service.logs.text.lines import Field

_ATTACK = "true yes y attack malicious bad anomalous anomaly anom"
_HARMLESS = "false no n benign harmless good normal norm valid legitimate"
_IS_ATTACK = {
    **dict.fromkeys(_ATTACK.encode().split(), True),
    **dict.fromkeys(_HARMLESS.encode().split(), False),
}


def read_labelled(path: Path, tally: Tally) -> pa.Table:
    """Return the requests in a table or JSON lines, with the columns `attack` and `family`."""
    reading = Reading(tally, extra_fields=(Field.LABEL, Field.FAMILY))
    table = pa.Table.from_batches([batch for _, batch in read_batches([path], None, reading)])
    if "label" not in table.column_names or table["label"].null_count == len(table):
        raise UserError(
            f"{display_name(path)} has no labels: it needs a header with the columns url and label"
        )
    labels = table["label"].combine_chunks().fill_null(b"").dictionary_encode()
    meanings = [_is_attack(label) for label in labels.dictionary.to_pylist()]
    attack = pa.array(meanings, pa.bool_()).take(labels.indices)
    if attack.null_count:
        row = pc.index(attack.is_null(), True).as_py()
        raise UserError(
            f"{display_name(path)}: row {row + 1:,} has the label"
            f" '{quote_line(labels[row].as_py())}'. Use 1 or attack, and 0 or benign"
        )
    families = table["family"].combine_chunks().dictionary_encode()
    names = [printable(name.strip()).lower() for name in families.dictionary.to_pylist()]
    return (
        table.drop_columns(["label", "family"])
        .append_column("attack", attack)
        .append_column("family", pa.array(names, pa.string()).take(families.indices))
    )


def _is_attack(label: bytes) -> bool | None:
    try:
        return {1.0: True, 0.0: False}.get(float(label))
    except ValueError:
        return _IS_ATTACK.get(label.strip().lower())
