"""What the status page and the reports share: their charts' data, and the making of a document."""
