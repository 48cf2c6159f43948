"""Reaching the running service from a command, without slowing the start of the others."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from urlsift.service.jobs.client import ServiceClient


def running_service() -> "ServiceClient":
    from urlsift.service.core.settings import load_settings
    from urlsift.service.jobs.client import ServiceClient

    return ServiceClient.from_settings(load_settings())
