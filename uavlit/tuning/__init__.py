"""Studies: from a sweep file to trials on Ray, and from their scores to tables."""
