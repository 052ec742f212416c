"""What the readers of all formats share: the files of a set, the matching of names, the checks and the accounting."""
