"""Which meter, leak or device a sign points to."""
