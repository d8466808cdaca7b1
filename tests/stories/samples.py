"""What the stories of upstream's own manifests share."""


def lost(given, kept, path=""):
    """The paths of what was given and is not in what was kept."""
    if isinstance(given, dict) and isinstance(kept, dict):
        return [each for key in given for each in lost(given[key], kept.get(key), f"{path}.{key}")]
    if isinstance(given, list) and isinstance(kept, list) and len(given) == len(kept):
        return [each for at, part in enumerate(given) for each in lost(part, kept[at], f"{path}[{at}]")]
    return [] if given in (None, kept) else [path]
