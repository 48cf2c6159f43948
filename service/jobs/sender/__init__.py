"""`urlsift send`: files to a running service, with nothing lost or counted twice.

A log is known by its content and not by its name, so every kind of rotation is one case: what a
file holds is either a log in the ledger, which goes on where it stopped, or a new one.
"""
