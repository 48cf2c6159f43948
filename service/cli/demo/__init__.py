"""`urlsift serve --demo`: a generated shop, and the process that feeds it to the service."""
