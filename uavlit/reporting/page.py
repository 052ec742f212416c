def write_report(runs, path):
    pass
