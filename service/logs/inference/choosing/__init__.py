"""Which column of a sample holds which field.

A name counts where the values bear it out. Without one, the values and their place decide, and
where another column could as well be meant, the choice is marked as doubtful.
"""

from collections.abc import Sequence

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.choice import Choice
from urlsift.service.logs.inference.choosing import answer, client, request
from urlsift.service.logs.inference.column import Column
from urlsift.service.logs.text.lines import Field

_READ_EVEN_IF_ODD = (Field.METHOD, Field.TIME, Field.STATUS, Field.BYTES, Field.HOST, Field.CLIENT)


def choose(columns: Sequence[Column]) -> Choice:
    """The fields that are plainest to see go first, since the others are found by their help."""
    choice = Choice(columns)
    choice.take(Field.MESSAGE, choice.known_keys(Field.MESSAGE))
    for field, look in [(Field.METHOD, looks.METHOD), (Field.REQUEST, looks.REQUEST)]:
        choice.take(field, choice.named(field, look) or choice.unnamed(field, look)[:1])
    answer.choose_time(choice)
    answer.choose_status(choice)
    request.choose_url(choice)
    client.choose_headers(choice)
    client.choose_addresses(choice)
    request.choose_host(choice)
    request.choose_query(choice)
    answer.choose_size(choice)
    request.choose_message(choice)
    # Values that fail their name are still read, so that they are reported and not just lost.
    for field in _READ_EVEN_IF_ODD:
        if field not in choice.columns:
            choice.take(field, choice.known_keys(field))
    return choice
