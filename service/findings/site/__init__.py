"""What a site usually does, and what that says about one request."""
