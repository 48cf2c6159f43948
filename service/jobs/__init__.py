"""The work behind the routes and commands: scoring, folding, training, alerting and sending."""
