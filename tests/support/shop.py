"""A small shop's harmless traffic, to train on."""

import random

WORDS = ["lamp", "chair", "blue", "oak", "desk", "rug", "mirror", "small", "garden", "shelf"]


def shop_requests(count, *, seed=0, **fields):
    """Return requests as `/score` takes them. Most of the URLs recur across clients."""
    rng = random.Random(seed)

    def url():
        return rng.choice(
            [
                f"/products/{rng.choice(WORDS)}?page={rng.randrange(1, 5)}",
                f"/search?q={rng.choice(WORDS)}+{rng.choice(WORDS)}",
                f"/item?id={rng.randrange(60)}",
                f"/static/{rng.choice(WORDS)}.css",
            ]
        )

    return [
        {"url": url(), "client": f"192.0.2.{rng.randrange(200)}", "status": 200, "bytes": 5120}
        | fields
        for _ in range(count)
    ]
