"""What lives in Redis: the stream, day queues, labels, verdicts, models and tokens."""
