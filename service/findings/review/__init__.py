"""Reading a day's queue as ranked findings, in the light of what analysts have said."""
