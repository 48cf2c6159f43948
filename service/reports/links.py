"""Addresses in the review page, for messages that leave the service."""

from urllib.parse import urlencode, urlsplit

from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.settings import DEFAULT_URL, Settings
from urlsift.service.findings.finding import Finding


def page_address(settings: Settings) -> str:
    """Return where people open the page, without any password that the settings hold."""
    local = DataFolder(settings.data_dir).read_address
    parts = urlsplit(settings.public_url or settings.url or local() or DEFAULT_URL)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"


def finding_link(page: str, finding: Finding) -> str:
    return f"{page}#/queue?{urlencode({'day': finding['day'], 'finding': finding['id']})}"
