"""The causes that are known, and the one state machine that changes them."""
