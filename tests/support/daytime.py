"""Keeping tests that use the real clock away from midnight and from the nightly training."""

from datetime import UTC, datetime

import pytest


def daytime_zone():
    """Return a zone with neither in the next hour. Noon in UTC is on the same date there."""
    return "UTC" if 3 <= datetime.now(UTC).hour < 23 else "Asia/Dhaka"


by_day = pytest.mark.parametrize("settings_overrides", [{"timezone": daytime_zone()}], ids=["day"])
