"""Reading a wrapper with no cluster, in which nothing has been made yet."""

from gangline.kinds import served_kinds
from gangline.kinds.appwrapper import WRAPPABLE
from gangline.kinds.appwrapper.api import CODEFLARE
from gangline.kinds.appwrapper.model import read_wrapper
from gangline.lifecycle.job import Job
from gangline.lifecycle.world import Settings
from gangline.model.objects import Object, read
from gangline.model.resources import Resource

WIDGET = Resource("example.com", "v1", "Widget", "widgets")
ALLOWED = (*WRAPPABLE, WIDGET)
[KIND] = [each for each in served_kinds(ALLOWED) if each.resource == CODEFLARE]


class EmptyWorld:
    now, settings, rejections = 0, Settings(), ()

    def has(self, resource):
        return True

    def get(self, *place):
        return None

    def under(self, *place):
        return []


def job_of(manifest):
    metadata = manifest["metadata"] | {"namespace": "ns", "uid": "uid"}
    return Job(CODEFLARE, read(manifest | {"metadata": metadata}, Object), "uid", EmptyWorld())


def wrapper_of(manifest):
    return read_wrapper(job_of(manifest), ALLOWED)
