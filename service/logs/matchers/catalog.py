"""The known log formats, as data: what each calls its fields, and how it lays them out."""

from typing import NamedTuple

from urlsift.service.logs.text.lines import Escaping, Field, Fit

# One vocabulary serves nginx variables, JSON keys and column headings. It is in lower case, with
# `_` for any separator or nesting. Where a record has several names for a field, the first wins.
# Traefik's names lead, because it logs a header that a client calls `Uri` as `request_Uri`.
_NAMES_OF = {
    Field.URL: """requestpath request_uri clientrequesturi url_original original_url url cs_uri
        url_full request_url full_url httprequest_requesturl http_url http_target absolute_url""",
    Field.REQUEST: "request request_line http_request absolute_request",
    Field.PATH: """uri document_uri clientrequestpath url_path cs_uri_stem path request_path
        uri_path""",
    Field.QUERY: "args query_string url_query cs_uri_query query request_query uri_query",
    Field.METHOD: """requestmethod request_method clientrequestmethod http_request_method cs_method
        method verb http_method httprequest_requestmethod""",
    Field.HOST: """requesthost request_host clientrequesthost url_domain x_host_header cs_host
        original_host http_host authority vhost host server_name server_address""",
    Field.CLIENT: """clienthost clientaddr remote_addr request_client_ip request_remote_ip
        request_remote_addr clientip client_ip source_ip source_address client_address c_ip client
        remote_ip remote ip ip_address httprequest_remoteip downstream_remote_address""",
    Field.FORWARDED_FOR: "http_x_forwarded_for x_forwarded_for cs_x_forwarded_for xff fwd",
    Field.DATE: "date",
    Field.TIME: """time_iso8601 time_local msec ts startutc start_time edgestarttimestamp time
        timestamp @timestamp datetime time_unix_nano observed_time_unix_nano""",
    Field.STATUS: """downstreamstatus edgeresponsestatus http_response_status_code sc_status status
        status_code response_code code response response_status httprequest_status""",
    Field.BYTES: """body_bytes_sent bytes_sent downstreamcontentsize edgeresponsebodybytes
        edgeresponsebytes http_response_body_bytes sc_bytes response_size bytes size
        httprequest_responsesize""",
    Field.USER_AGENT: """http_user_agent request_user_agent request_headers_user_agent
        clientrequestuseragent user_agent_original cs_user_agent user_agent useragent agent
        httprequest_useragent""",
    Field.REFERER: """http_referer request_referer request_headers_referer clientrequestreferer
        http_request_referrer cs_referer referer referrer http_referrer httprequest_referer""",
    Field.MESSAGE: "message log event_original",
    Field.LOGGER: "logger",
    Field.SOURCE: "log_file_path log_file_name file",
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

# What a layout that was worked out calls each field.
VARIABLES = {
    Field.URL: "request_uri",
    Field.REQUEST: "request",
    Field.PATH: "uri",
    Field.QUERY: "args",
    Field.METHOD: "method",
    Field.HOST: "host",
    Field.CLIENT: "remote_addr",
    Field.FORWARDED_FOR: "http_x_forwarded_for",
    Field.DATE: "date",
    Field.TIME: "timestamp",
    Field.STATUS: "status",
    Field.BYTES: "body_bytes_sent",
    Field.USER_AGENT: "http_user_agent",
    Field.REFERER: "http_referer",
    Field.MESSAGE: "message",
}


class Layout(NamedTuple):
    """A format of text lines that is common, or whose values alone do not show which is which."""

    format: str
    template: str
    escaping: Escaping = Escaping.BACKSLASH
    least: Fit = Fit.BROKEN  # By default a line may stop anywhere after its URL, or go on.


# The common format is the combined one, stopping early. nginx's own packages add the last field.
_COMMON = '$remote_user [$time_local] "$request" $status $body_bytes_sent'
_HEADERS = '"$http_referer" "$http_user_agent"'
_COMBINED = f'{_COMMON} {_HEADERS} "$http_x_forwarded_for"'
_TRAEFIK = f'$remote_addr - {_COMMON} {_HEADERS} $word "$router" "$server" ${{word}}ms'
_LOAD_BALANCER = (
    "$time_iso8601 $word $remote_addr:$remote_port $word $word $word $word $status $word"
    ' $request_length $bytes_sent "$absolute_request" "$http_user_agent"'
)
_HAPROXY = (
    "$remote_addr:$remote_port [$time_local] $word $word $word $status $bytes_sent"
    ' $prefix "$absolute_request"'
)
_ENVOY = (
    '[$time_iso8601] "$request" $status $word {}$request_length $bytes_sent $word $word'
    ' "$http_x_forwarded_for" "$http_user_agent" "$request_id" "$host" "$upstream"'
)
_ISTIO = _ENVOY.format('$word $word "$failure" ') + " $word $word $word $remote_addr $word $word"
_S3 = (
    '$word $host [$time_local] $ip $word $word $word $word "$request" $status $word $bytes_sent'
    f" $word $word $word {_HEADERS}"
)
_PROXY_MANAGER = (
    '[$time_local] {}$status - $method $word $host "$request_uri" [Client $remote_addr]'
    ' [Length $bytes_sent] [Gzip $word] {}"$http_user_agent" "$http_referer"'
)
_NGINX_ERROR = (
    '$timestamp [$word] $rest, client: $ip, server: $word, request: "$method $request_uri'
    ' HTTP/$number.$number", {}host: "$host", referrer: "$http_referer"'
)

ERROR_LOG = "nginx-error"
EXTENSIBLE = ("combined", "vhost")  # People add fields to these, anywhere.
# The first layout that fits a line reads it.
LAYOUTS = (
    Layout("traefik", _TRAEFIK, Escaping.NONE, Fit.WHOLE),
    Layout("combined", f"$remote_addr - {_COMBINED}"),
    Layout("vhost", f"$host $ip - {_COMBINED}"),
    Layout("alb", f"$word {_LOAD_BALANCER}"),
    Layout("alb", _LOAD_BALANCER),  # Classic load balancers.
    Layout("haproxy", _HAPROXY, Escaping.HASH),
    Layout("haproxy", f"$prefix: {_HAPROXY}", Escaping.HASH),
    Layout("envoy", _ISTIO, Escaping.NONE, Fit.LOOSE),
    Layout("envoy", _ENVOY.format(""), Escaping.NONE, Fit.LOOSE),
    Layout("s3", _S3, least=Fit.LOOSE),
    Layout("npm", _PROXY_MANAGER.format("$word $word ", "[Sent-to $word] "), least=Fit.LOOSE),
    Layout("npm", _PROXY_MANAGER.format("", ""), least=Fit.LOOSE),
    *(
        Layout(ERROR_LOG, _NGINX_ERROR.format(more), Escaping.NONE, Fit.SHORT)
        for more in ('subrequest: "$rest", ', 'upstream: "$rest", ', "")
    ),
    Layout("combined", f"$prefix $ip - {_COMBINED}"),
    Layout("vhost", f"$host:$server_port $remote_addr - {_COMBINED}"),
    Layout("combined", f"$remote_addr $word {_COMBINED}"),  # With an identd name.
)
