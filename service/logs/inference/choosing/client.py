"""Who asked: the addresses, the user agent and the referer."""

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.choice import Choice
from urlsift.service.logs.inference.column import FEW_ROWS, Column
from urlsift.service.logs.inference.names import HINTED, KNOWN_ENDING
from urlsift.service.logs.text.lines import Field


def choose_headers(choice: Choice) -> None:
    agents = [c for c in choice.unnamed(Field.USER_AGENT) if c.share(looks.USER_AGENT) >= 0.5]
    agents.sort(key=lambda c: (c.share(looks.BROWSER), c.variety(), c.place or 0), reverse=True)
    links = [c for c in choice.unnamed(Field.REFERER) if c.share(looks.LINK) >= 0.5]
    # A client can send anything in these, so their usual places count unless the values disagree.
    if usual := _usual_headers(choice):
        referer, agent = usual
        is_number = choice.rows > 1 and agent.share(looks.NUMBER) == 1
        if agent in agents or not (
            agents or is_number or (agent in links and referer not in links)
        ):
            is_host = choice.rows >= FEW_ROWS and referer.mostly(looks.HOST)
            agents, links = [agent], links if is_host or links else [referer]
    # Some nginx formats have `ua=` for the upstream's address.
    named = [c for c in choice.named(Field.USER_AGENT) if not c.mostly(looks.WITH_PORT)]
    choice.take(Field.USER_AGENT, named or agents[:1])
    if not choice.take(Field.REFERER, choice.named(Field.REFERER)):
        links = [column for column in links if column in choice.free]
        public = [column for column in links if not column.mostly(looks.PRIVATE_LINK)]
        choice.take(Field.REFERER, (public or links)[:1], is_doubtful=len(public) > 1)


def choose_addresses(choice: Choice) -> None:
    _choose_named_client(choice)
    choice.take(Field.FORWARDED_FOR, choice.named(Field.FORWARDED_FOR, looks.ADDRESSES))
    # Apache's `%h`, the client, is often logged as `host`.
    hosts = () if choice.first(Field.CLIENT, Field.FORWARDED_FOR) else ("host",)
    found = [
        column
        for column in choice.unnamed(Field.CLIENT, looks.ADDRESSES)
        if column.strength(Field.HOST) < HINTED or column.name.lower() in hosts
    ]
    visitors = [column for column in found if not _is_server(column, found)]
    if Field.CLIENT not in choice.columns:
        peers = [column for column in visitors if not _is_forwarded(column, visitors)]
        peers.sort(key=lambda column: (column.share(looks.PRIVATE_ADDRESS), -column.variety()))
        usual = _usual_client(choice, visitors)
        is_unclear = any(column.values != peers[0].values for column in peers)
        choice.take(Field.CLIENT, usual or peers[:1], is_doubtful=is_unclear and usual != peers[:1])
    if Field.FORWARDED_FOR not in choice.columns:
        others = [c for c in visitors if c in choice.free and c.place is not None]
        public = [column for column in others if not column.mostly(looks.PRIVATE_ADDRESS)]
        choice.take(Field.FORWARDED_FOR, [*filter(_has_list, others), *public][:1])


def _choose_named_client(choice: Choice) -> None:
    named = [
        column
        for column in choice.named(Field.CLIENT, looks.ADDRESSES)
        if column.strength(Field.FORWARDED_FOR) < column.strength(Field.CLIENT)
    ]
    if all(column.strength(Field.CLIENT) < KNOWN_ENDING for column in named):
        named.sort(key=lambda column: column.share(looks.PRIVATE_ADDRESS))
    choice.take(Field.CLIENT, choice.beside_url(Field.CLIENT, looks.ADDRESSES) + named)


def _usual_headers(choice: Choice) -> list[Column]:
    """Return the two quoted columns after a status and a size, as the combined format has."""
    status = choice.first(Field.STATUS)
    if status is None or not status.follows(choice.first(Field.REQUEST)):
        return []
    pair = [choice.beside(status, 2), choice.beside(status, 3)]
    found = [c for c in pair if c and c.is_quoted and not c.name and c in choice.free]
    return found if len(found) == len(pair) else []


def _usual_client(choice: Choice, visitors: list[Column]) -> list[Column]:
    """Return the column that stands where the common format has its client, even a name."""
    time = choice.first(Field.TIME)
    if time is None or not time.mostly(looks.LOCAL_TIME):
        return []
    client, identity = choice.beside(time, -3), choice.beside(time, -2)
    if client is None or client not in choice.free or identity is None or identity.values:
        return []
    is_name = not visitors and client.place == 0 and bool(client.values)
    return [client] if client in visitors or is_name else []


def _is_server(column: Column, addresses: list[Column]) -> bool:
    if not column.mostly(looks.PRIVATE_ADDRESS):
        return len(addresses) > 1 and _has_fixed_port(column)
    is_upstream = column is not addresses[0] and column.mostly(looks.WITH_PORT)
    return is_upstream or _has_fixed_port(column)


def _is_forwarded(column: Column, addresses: list[Column]) -> bool:
    is_set_apart = column.is_quoted and not all(other.is_quoted for other in addresses)
    has_gaps = len(column.values) < max(len(other.values) for other in addresses)
    return len(addresses) > 1 and (_has_list(column) or is_set_apart or has_gaps)


def _has_fixed_port(column: Column) -> bool:
    """A server listens on a low port or two, while its clients come from many high ones."""
    with_port = filter(looks.WITH_PORT.fullmatch, column.values.values())
    ports = {float(value.rpartition(":")[2]) for value in with_port}
    return column.mostly(looks.WITH_PORT) and 0 < max(ports) < 10_000 and len(ports) <= 3


def _has_list(column: Column) -> bool:
    return any("," in value for value in column.values.values())
