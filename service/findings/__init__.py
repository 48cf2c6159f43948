"""From scored requests to a queue worth reading. Pure: `scan` and the service share all of it.

scored batches -> DayQueue (sightings, bounded) -> Snapshot -> Review -> findings
                     ^                                           ^
                  Baseline (usual responses)             Knowledge (verdicts, rules, past days)
"""
