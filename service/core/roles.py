"""What a token may do."""

from enum import StrEnum


class Role(StrEnum):
    """Each role includes the ones above it."""

    INGEST = "ingest"  # send traffic
    ANALYST = "analyst"  # read findings, give verdicts and labels
    ADMIN = "admin"  # manage models and tokens

    def includes(self, other: "Role") -> bool:
        order = list(Role)
        return order.index(self) >= order.index(other)
