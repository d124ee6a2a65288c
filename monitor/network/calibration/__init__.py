"""What is lastingly wrong with a model, learned from its readings. It has no I/O."""
