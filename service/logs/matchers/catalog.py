"""The known log formats, as data: what each calls its fields, and how it lays them out."""

from typing import NamedTuple

from urlsift.service.logs.matchers.templates import Shape
from urlsift.service.logs.text.lines import Escaping, Field

# One vocabulary serves nginx variables, JSON keys and column headings. It is in lower case, with
# `_` for any separator or nesting. Where a record has several names for a field, the first wins.
# Traefik's names lead, because it logs a header that a client calls `Uri` as `request_Uri`.
_NAMES_OF = {
    Field.URL: """requestpath request_uri clientrequesturi url_original url cs_uri url_full
        request_url full_url httprequest_requesturl http_url""",
    Field.REQUEST: "request request_line http_request",
    Field.PATH: """uri document_uri clientrequestpath url_path cs_uri_stem path request_path
        uri_path""",
    Field.QUERY: "args query_string url_query cs_uri_query query request_query uri_query",
    Field.METHOD: """requestmethod request_method clientrequestmethod http_request_method cs_method
        method verb http_method httprequest_requestmethod""",
    Field.HOST: """requesthost request_host clientrequesthost url_domain x_host_header cs_host
        http_host vhost host server_name""",
    Field.CLIENT: """clienthost clientaddr remote_addr request_client_ip request_remote_ip
        request_remote_addr clientip client_ip source_ip source_address client_address c_ip client
        remote_ip remote ip ip_address httprequest_remoteip""",
    Field.FORWARDED_FOR: "http_x_forwarded_for x_forwarded_for cs_x_forwarded_for",
    Field.DATE: "date",
    Field.TIME: """time_iso8601 time_local msec ts startutc edgestarttimestamp time timestamp
        @timestamp datetime""",
    Field.STATUS: """downstreamstatus edgeresponsestatus http_response_status_code sc_status status
        status_code code response response_status httprequest_status""",
    Field.BYTES: """body_bytes_sent bytes_sent downstreamcontentsize edgeresponsebodybytes
        edgeresponsebytes http_response_body_bytes sc_bytes bytes size httprequest_responsesize""",
    Field.USER_AGENT: """http_user_agent request_user_agent request_headers_user_agent
        clientrequestuseragent user_agent_original cs_user_agent user_agent useragent agent
        httprequest_useragent""",
    Field.REFERER: """http_referer request_referer request_headers_referer clientrequestreferer
        http_request_referrer cs_referer referer referrer http_referrer httprequest_referer""",
    Field.MESSAGE: "message log event_original",
    Field.LABEL: "label attack is_attack malicious is_malicious class verdict type y",
    Field.FAMILY: "family kind attack_type category",
}
NAMES = {name: field for field, names in _NAMES_OF.items() for name in names.split()}
# As JSON keys these would mean something else.
HEADINGS = NAMES | dict.fromkeys(["urls", "payload"], Field.URL)

# JSON audit logs: ModSecurity 3 and Coraza, then ModSecurity 2.
AUDIT_KEYS = {
    "transaction.request.uri": Field.URL,
    "transaction.request.method": Field.METHOD,
    "transaction.request.headers.host": Field.HOST,
    "transaction.request.headers.user-agent": Field.USER_AGENT,
    "transaction.request.headers.referer": Field.REFERER,
    "transaction.client_ip": Field.CLIENT,
    "transaction.unix_timestamp": Field.TIME,
    "transaction.response.http_code": Field.STATUS,
    "transaction.response.status": Field.STATUS,
    "request.request_line": Field.REQUEST,
    "request.headers.host": Field.HOST,
    "request.headers.user-agent": Field.USER_AGENT,
    "request.headers.referer": Field.REFERER,
    "transaction.remote_address": Field.CLIENT,
    "transaction.time": Field.TIME,
    "response.status": Field.STATUS,
}

# Variables that are not listed hold any text. `$ip` and `$prefix` are not nginx's.
SHAPES = {
    **dict.fromkeys(["remote_addr", "host", "server_name", "time_iso8601", "word"], Shape.WORD),
    **dict.fromkeys(["upstream_addr", "upstream_status", "upstream_response_time"], Shape.WORD),
    **dict.fromkeys(["status", "body_bytes_sent", "bytes_sent"], Shape.NUMBER),
    **dict.fromkeys(["remote_port", "server_port", "request_length"], Shape.NUMBER),
    "http_x_forwarded_for": Shape.WORD,
    "time_local": Shape.LOCAL_TIME,
    "ip": Shape.ADDRESS,
    "prefix": Shape.PREFIX,
}


class Layout(NamedTuple):
    """A format of text lines. A line may stop anywhere after its URL, or go on past the end."""

    format: str
    template: str
    escaping: Escaping = Escaping.BACKSLASH
    adds_origin: bool = False


# The common format is the combined one, stopping early. nginx's own packages add the last field.
_COMBINED = (
    '$remote_user [$time_local] "$request" $status $body_bytes_sent'
    ' "$http_referer" "$http_user_agent" "$http_x_forwarded_for"'
)
_LOAD_BALANCER = (
    "$time_iso8601 $word $remote_addr:$remote_port $word $word $word $word $status $word"
    ' $request_length $bytes_sent "$request" "$http_user_agent"'
)
_HAPROXY = (
    "$remote_addr:$remote_port [$time_local] $word $word $word $status $bytes_sent"
    ' $prefix "$request"'
)

# The first layout that fits a line reads it.
LAYOUTS = (
    Layout("combined", f"$remote_addr - {_COMBINED}"),
    Layout("vhost", f"$host $ip - {_COMBINED}"),
    Layout("alb", f"$word {_LOAD_BALANCER}", adds_origin=True),
    Layout("alb", _LOAD_BALANCER, adds_origin=True),  # Classic load balancers.
    Layout("haproxy", _HAPROXY, Escaping.HASH, adds_origin=True),
    Layout("haproxy", f"$prefix: {_HAPROXY}", Escaping.HASH, adds_origin=True),
    Layout("kubernetes", "$word stdout F $message", Escaping.NONE),
    Layout("combined", f"$prefix $ip - {_COMBINED}"),  # Through syslog or `docker compose logs`.
    Layout("vhost", f"$host:$server_port $remote_addr - {_COMBINED}"),
    Layout("combined", f"$remote_addr $word {_COMBINED}"),  # With an identd name.
)
