"""Average precision, overall and by slice."""
