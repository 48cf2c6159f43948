"""URL bytes to fields to features. Pure: no I/O and no model."""

MAX_URL_BYTES = 65_536  # what the service accepts; web servers refuse far shorter ones
