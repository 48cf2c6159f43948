"""Announces findings to the receivers of alerts.

The worker offers each changed day's findings, and those worth an alert wait in Redis, in an outbox
for each receiver. Threads of their own post them, so a slow receiver never holds up the queue.
"""

from urlsift.service.jobs.webhook.announcer import Webhook

__all__ = ["Webhook"]
