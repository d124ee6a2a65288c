"""What the `opened` fixture read."""


def values(history):
    return [value for _, _, value in history.seen]
