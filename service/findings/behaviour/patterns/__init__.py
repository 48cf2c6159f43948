"""The patterns. Each picks the requests that it counts, and reads its counters."""

from urlsift.service.findings.behaviour.patterns.foreign_application import FOREIGN_APPLICATION
from urlsift.service.findings.behaviour.patterns.id_walking import ID_WALKING
from urlsift.service.findings.behaviour.patterns.new_script import NEW_SCRIPT
from urlsift.service.findings.behaviour.patterns.outsized_response import OUTSIZED_RESPONSE
from urlsift.service.findings.behaviour.patterns.password_guessing import PASSWORD_GUESSING
from urlsift.service.findings.behaviour.patterns.path_guessing import PATH_GUESSING

PATTERNS = (
    PASSWORD_GUESSING,
    PATH_GUESSING,
    ID_WALKING,
    NEW_SCRIPT,
    OUTSIZED_RESPONSE,
    FOREIGN_APPLICATION,
)

__all__ = ["ID_WALKING", "PASSWORD_GUESSING", "PATH_GUESSING", "PATTERNS"]
