"""Everything around the detector: log readers, findings, storage, the API and the command line."""
