"""What a path's name says about it, whatever the model has learned."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.alphabet import LOWER, SLASH
from urlsift.featurizer.kernels.hashing import Ids, Mask, text_ids
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers, from_buffers
from urlsift.featurizer.kernels.wide import move
from urlsift.featurizer.parsing.escapes import unescape
from urlsift.featurizer.parsing.fields import path_span
from urlsift.service.findings.columns.distinct import Distinct, matches

_SCRIPT = r"(?:php\d?|phtml|asp|aspx|ashx|asmx|jsp|jspx|cfm|cgi|pl|py|rb|sh)"
_ARCHIVE = r"(?:zip|tar|tgz|gz|bz2|xz|rar|7z)"

# Folders and files that no site means to publish. Names that sites do publish, such as any .zip
# or a certificate's .pem, are left to the model.
_SENSITIVE_FOLDERS = r"/\.(?:git|svn|hg|bzr|ssh|aws|azure|kube|docker|gnupg|idea|terraform)/"
_SENSITIVE_FILES = (
    # Credentials and keys
    r"/\.env(?:[._-][\w.-]*)?",
    r"/\.(?:htpasswd|htaccess|netrc|pgpass|npmrc|pypirc|my\.cnf|git-credentials|s3cfg|ftpconfig)",
    r"/id_(?:rsa|dsa|ecdsa|ed25519)",
    r"/(?:private|privkey|server|ssl|tls)[\w.-]*\.key",
    r"/(?:priv|private|privkey|key)\.pem",
    r"\.(?:pfx|p12|jks|ppk|kdbx|tfstate|tfvars)",
    r"/(?:secrets?|credentials|sftp|sftp-config)\.(?:json|ya?ml)",
    # Configuration
    r"/(?:web\.config|appsettings[\w.]*\.json|php\.ini|local\.xml|config\.inc)",
    r"/(?:database|parameters|docker-compose|application)\.(?:ya?ml|properties)",
    r"/web-inf/web\.xml",
    r"/(?:\w+_)?settings\.py",
    r"/(?:db|database|conn\w*|settings)\.inc",
    # Logs, histories and folder listings
    r"\.log(?:\.\d+)?(?:\.gz)?",
    r"/(?:access|error)_log",
    r"/\.\w+_history",
    r"/\.ds_store",
    # Dumps, backups, and copies of scripts that a server sends as text
    rf"\.(?:sql|sqlite3?|mdb|accdb|mdf|bacpac|rdb)(?:\.{_ARCHIVE})?",
    rf"/(?:backups?|dump|db|database|www|wwwroot|htdocs|public_html)[\d._-]*(?:\.{_ARCHIVE})+",
    rf"/(?:dump|backup|db)[\d._-]*\.(?:json|xml|csv|dump)(?:\.{_ARCHIVE})?",
    r"/(?:app|data|database|site|users?|prod\w*|celerybeat-schedule)\.db",
    r"\.(?:bak|swp|swo)",
    rf"\.{_SCRIPT}(?:~|[._-](?:bak|backup|old|orig|save|txt))",
    # The operating system and diagnostic pages
    r"/etc/(?:passwd|shadow)",
    r"/proc/self/environ",
    r"/(?:win|boot)\.ini",
    r"/actuator/(?:env|heapdump|configprops)",
    r"/(?:phpinfo\.php|server-status|elmah\.axd|trace\.axd)",
)
_SENSITIVE = rf"{_SENSITIVE_FOLDERS}|(?:{'|'.join(_SENSITIVE_FILES)})$"
_SCRIPT_OR_BACKUP = rf"\.(?:{_SCRIPT}|{_ARCHIVE}|old|orig|save|conf|config|ini|ya?ml)$"

SCRIPT = rf"\.{_SCRIPT}(?:/|$)"
DISGUISED_SCRIPT = rf"\.{_SCRIPT}[.;][^/]*$"  # some servers run `cat.php.jpg`
ASSET = r"\.(?:css|m?js|map|png|jpe?g|gif|svg|webp|avif|ico|bmp|woff2?|[ot]tf|eot|m4s|ts|pbf)$"
_LOGIN = (
    r"(?:[^a-z]|user|admin|do)(?:log[_-]?[io]n|sign[_-]?in|xmlrpc|authenticate|j_security_check"
    r"|anmelden|connexion|inloggen|accedi|acceso|entrar|iniciar[_-]?sesion|logowanie)[^/]*/?$"
)


def decoded_paths(urls: pa.Array) -> pa.BinaryArray:
    """Return each URL's path as a server would look it up, in lower case."""
    return from_buffers(*_decode_paths(*as_buffers(urls)))


def is_sensitive(paths: pa.Array) -> Mask:
    return matches(paths, _SENSITIVE)


def is_script_or_backup(paths: pa.Array) -> Mask:
    return matches(paths, _SCRIPT_OR_BACKUP)


def are_logins(urls: pa.Array) -> Mask:
    """Tell the URLs that say that they log someone in, in their last segment or their query."""
    return matches(decoded_paths(urls), _LOGIN) | matches(urls, r"(?i)=(?:log|sign)_?in(?:&|$)")


def file_endings(paths: pa.Array) -> list[str]:
    """Return each path's extension, if it is too short to hold a secret, or else a dot."""
    endings = pc.extract_regex(paths, r"(?P<ending>\.[a-z]{1,7})$").field(0)
    return [ending.decode() or "." for ending in endings.to_pylist()]


def names_sensitive_file(scored: pa.RecordBatch, paths: Distinct) -> Mask:
    """Tell it by the path, or by the note that scoring left where it masked the file's name."""
    return np.asarray(paths.map(is_sensitive) | has_masked_file(scored))


def has_masked_file(scored: pa.RecordBatch) -> Mask:
    if scored["evidence"].null_count == len(scored):
        return np.zeros(len(scored), np.bool_)
    part, name, _ = scored["evidence"].flatten()
    return np.asarray(pc.and_(pc.equal(part, "path"), name.is_valid()).fill_null(False))


def sensitive_ids(paths: pa.Array) -> tuple[Ids, Ids]:
    """Return, for sensitive paths, an id of the file and one of its type, such as `.log`.

    A sensitive folder counts as one file: copying a repository asks for thousands under `/.git/`.
    """
    parts = pc.extract_regex(paths, rf"(?s)^(?P<file>.*?(?P<type>{_SENSITIVE}))")
    return text_ids(parts.field(0), fold_digits=True), text_ids(parts.field(1), fold_digits=True)


@kernel
def _decode_paths(offsets: Integers, data: Bytes) -> tuple[Integers, Bytes]:
    bounds = np.zeros(len(offsets), np.int64)
    paths = np.empty(offsets[-1] - offsets[0] + len(offsets), np.uint8)
    for row in range(len(offsets) - 1):
        start, end = path_span(data, offsets[row], offsets[row + 1])
        size = bounds[row]
        if start == end or data[start] != SLASH:
            paths[size] = SLASH
            size += 1
        bounds[row + 1] = unescape(paths, size, move(data, start, end, paths, size))
        for at in range(size, bounds[row + 1]):
            paths[at] = LOWER[paths[at]]
    return bounds, paths[: bounds[-1]]
