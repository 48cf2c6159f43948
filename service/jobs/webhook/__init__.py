"""Announces findings to a webhook.

The worker offers each changed day's findings, and those worth an alert wait in an outbox in Redis.
A thread of its own posts them, so a slow receiver never holds up the queue.
"""

from urlsift.service.jobs.webhook.announcer import Webhook

__all__ = ["Webhook"]
