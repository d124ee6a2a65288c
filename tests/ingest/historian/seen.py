"""What the `opened` fixture read."""


def values(history):
    return [value for _, _, value in history.seen]


def series(history):
    """The values of each tag that has a number."""
    every = {tag: [value for _, own, value in history.seen if own == tag] for tag in history.tags}
    return {tag: found for tag, found in every.items() if any(value is not None for value in found)}
