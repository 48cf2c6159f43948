"""What analysts see and say: findings, verdicts, rules, the feed and alerts."""
