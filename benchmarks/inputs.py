"""Large inputs made from the data folder's small ones, with no more repeats than those have."""

import gzip
import itertools
import random
import string

# Letters that are no hex digits can be swapped without breaking an escape.
_SWAPPABLE = string.ascii_lowercase[6:].encode()


def lines(path):
    return gzip.decompress(path.read_bytes()).splitlines()


def suite_urls(data):
    """Return the URLs that the `standard` suite tests with."""
    return [row.split(b"\t", 2)[2] for row in lines(data / "suites/standard/test.tsv.gz")[1:]]


def write_lines(path, items, count=None):
    with path.open("wb") as file:
        file.writelines(item + b"\n" for item in itertools.islice(items, count))
    return path


def varied_urls(urls):
    """Yield the URLs again and again, each time with other letters, and so other words."""
    chance = random.Random(0)
    table = None
    while True:
        yield from (url.translate(table) for url in urls)
        table = bytes.maketrans(_SWAPPABLE, bytes(chance.sample(_SWAPPABLE, len(_SWAPPABLE))))


def varied_attacks(urls):
    """Yield the attacks again and again, each time under another path."""
    for folder in _folders():
        yield from (folder + url for url in urls)


def varied_log(data):
    """Yield the lines of the real logs again and again, each time for other paths and clients."""
    real = [line for path in sorted((data / "logs").glob("*.log.gz")) for line in lines(path)]
    for turn, folder in enumerate(_folders()):
        network = b"10.%d." % turn
        for line in real:
            yield network + line.split(b".", 2)[2].replace(b" /", b" " + folder + b"/", 1)


def half_distinct(log):
    """Give every other line a URL that no other has."""
    for number, line in enumerate(log):
        mark = b"&n=%x HTTP/" if b"?" in line.partition(b" HTTP/")[0] else b"?n=%x HTTP/"
        yield line.replace(b" HTTP/", mark % number, 1) if number % 2 else line


def _folders():
    return (b"/" + bytes(word) for word in itertools.product(_SWAPPABLE, repeat=3))
