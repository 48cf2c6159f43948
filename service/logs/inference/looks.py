"""What the values of each field look like."""

import re

from urlsift.service.logs.fields.times import MONTHS, WEEKDAYS, ZONES

_MONTH = rf"(?i:{'|'.join(MONTHS)})[a-z]*"
_WEEKDAY = rf"(?i:{'|'.join(WEEKDAYS)})[a-z]*,? "
_ZONE = rf"(?: ?(?:{'|'.join(ZONES).upper()})\b)"
_OFFSET = r"(?: ?[+-]\d\d:?\d\d\b|[+-]\d\d\b)"
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_IPV6 = (
    rf"(?:::ffff:{_IPV4}|(?:[\da-fA-F]{{1,4}}:){{7}}[\da-fA-F]{{1,4}}"
    r"|(?:[\da-fA-F]{1,4}(?::[\da-fA-F]{1,4})*)?::[\da-fA-F]{1,4}(?::[\da-fA-F]{1,4}\b)*)"
)

# Patterns that the tokens of a line are built from.
ONE_ADDRESS = rf"(?:(?:{_IPV4}|\[{_IPV6}\]|{_IPV6})(?::\d{{1,5}})?(?![\w.])|unix:)"
ANY_CLOCK = (
    r"\d\d?:\d\d(?::\d\d(?:\.\d+|,\d{3}(?![\d,.]))?)?(?: ?[AP]M\b)?"
    rf"(?:{_OFFSET}{_ZONE}?|{_ZONE}{_OFFSET}?)?"
)
ANY_DATE = (
    r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|(?:{_WEEKDAY})?(?:\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}))"
)
ANY_TIME = (
    rf"(?:{ANY_DATE}(?:[T:_ ]|, | [-@] ){ANY_CLOCK}"
    rf"|{_WEEKDAY}{_MONTH}  ?\d\d? {ANY_CLOCK} \d{{4}}|{_MONTH}  ?\d\d? {ANY_CLOCK})"
)
ANY_METHOD = (
    r"(?:GET|POST|HEAD|PUT|DELETE|OPTIONS|PATCH|CONNECT|TRACE|PRI|PURGE|PROPFIND|PROPPATCH|MKCOL)"
)
ANY_HOST = r"(?:(?:[\w-]{1,63}\.){1,9}[A-Za-z][\w-]{1,23}|localhost)(?::\d{1,5})?"
SCHEME = r"[a-z][a-z-]{1,15}://"
PRODUCT = r"(?!HTTP/|TLS|SSL)[A-Za-z][\w.!-]{0,40}/v?\d"

# Each matches a whole value.
ADDRESSES = re.compile(rf"(?:[^\s,]+, ?)*{ONE_ADDRESS}")
PRIVATE_ADDRESS = re.compile(
    r"(?:\[?::ffff:)?(?:10\.|127\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|\[?(?:::1\b|f[cd])|unix).*"
)
WITH_PORT = re.compile(rf"(?:{_IPV4}|\[.*\]):\d+")
TIME = re.compile(rf"\[?{ANY_TIME}\]?|[12]\d{{9}}(?:\.\d+|\d{{3}}|\d{{6}}|\d{{9}})?")
LOCAL_TIME = re.compile(r"\d\d/[A-Za-z]{3}/\d{4}:\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d{4})?")
DATE = re.compile(ANY_DATE)
CLOCK = re.compile(ANY_CLOCK)
METHOD = re.compile(ANY_METHOD)
REQUEST = re.compile(rf"[A-Z]{{3,20}} (?:(?:/|{SCHEME})\S*|.* HTTP/[\d.]+)", re.DOTALL)
WITH_ORIGIN = re.compile(rf"(?:[A-Z]+ )?(?:https?://|{ANY_HOST}/).*", re.DOTALL)
PATH = re.compile(r"/.*|\*", re.DOTALL)
LINK = re.compile(rf"{SCHEME}.*", re.DOTALL)
TARGET = re.compile(rf"(?:/|{SCHEME}|{ANY_HOST}/).*|\*", re.DOTALL)
WITH_QUERY = re.compile(r"[^?]*\?.*", re.DOTALL)
QUERY = re.compile(r"\?.*|[\w%.\[\]-]+\\?=\S*", re.DOTALL)
LOG_LINE = re.compile(rf"(?=.*?\b{ANY_METHOD}\b)(?=.*?/).* .*", re.DOTALL)
STATUS = re.compile(r"[1-5]\d\d(?:\.0)?|0+|-1")
USUAL_STATUS = re.compile(
    r"101|20[0-46]|30[1-478]|40\d|41[0-8]|42[1269]|431|444|451|49[4-9]|50[0-5]"
)
COUNT = re.compile(r"\d{1,12}")
NUMBER = re.compile(r"[\d.]+")
USUAL_PORT = re.compile(r"80|443|8080|8443|8000")
USER_AGENT = re.compile(rf"{PRODUCT}.*|[\w -]*(?:[Bb]ot|[Ss]pider)\b.*", re.DOTALL)
BROWSER = re.compile(r"Mozilla/.*", re.DOTALL)
HOST = re.compile(rf"{ANY_HOST}|{ONE_ADDRESS}|_")
# With no name to go by, `uvicorn.access` and `app.py` must not pass for hosts.
USUAL_HOST = re.compile(
    r"(?:www\.[\w.-]+|localhost|[\w.-]+\.(?!py|js|rb|go|ts|rs|cs)(?:[a-z]{2}|com|net|org|edu|gov|int"
    r"|info|biz|dev|app|xyz|shop|store|site|online|cloud|tech|blog|example|test|local|lan|internal"
    r"|localhost|invalid))(?::\d+)?"
)
PRIVATE_LINK = re.compile(rf"{SCHEME}{PRIVATE_ADDRESS.pattern}")  # More likely an upstream's.
