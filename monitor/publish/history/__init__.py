"""What outlasts a restart for operators to read: each event's record and evidence, and the charts."""
