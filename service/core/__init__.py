"""What every part of the service shares: settings, records, errors, text and processes."""
