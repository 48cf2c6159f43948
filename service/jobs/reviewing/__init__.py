"""What analysts do to findings: giving and undoing verdicts, and trying out ignore rules."""
