"""Ignore rules: what an analyst has said, on purpose, need not be shown or blocked.

A rule hides. It never teaches the model, and the archive keeps what it matches.
"""

from urlsift.service.findings.rules.file import read_rules, rules_text
from urlsift.service.findings.rules.matching import Rules
from urlsift.service.findings.rules.rule import MAX_RULES, Conditions, NewRule, Rule

__all__ = ["MAX_RULES", "Conditions", "NewRule", "Rule", "Rules", "read_rules", "rules_text"]
