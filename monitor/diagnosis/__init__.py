"""The one judge: it turns any source's residuals into causes, each with a start, an end and a confidence."""
