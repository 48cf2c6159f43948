"""The text model: how much a field looks like an attack, and like which kind."""
