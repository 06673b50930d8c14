def is_supported(search):
    return False
