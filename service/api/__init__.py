"""The HTTP API. Routes only translate HTTP; the work is done by the modules that they call."""
