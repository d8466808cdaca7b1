"""PodGang, the object that stands for one of Kueue's pod groups."""

import re

from gangline.model.names import digest
from gangline.model.resources import Resource

POD_GANG = Resource("gangline.dev", "v1", "PodGang", "podgangs")


def gang_name(group: str) -> str:
    """A label's value may have capitals and underscores, and a name may not."""
    plain = re.sub("[^a-z0-9]+", "-", group.lower()).strip("-")
    return group if plain == group and group else f"{plain}-{digest(group)}".lstrip("-")
