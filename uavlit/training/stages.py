def after_earlier_stages(config, folder, fit):
    return config
