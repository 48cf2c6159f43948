"""The nightly job: when to train, the training itself, and the gate before publication."""
