"""Kueue's own example files, as an administrator would apply them."""

import pytest
import yaml

from gangline.queues.api import DEFINITIONS, GROUP
from tests.builders import REFERENCE, needs_reference
from tests.stories.samples import lost

SERVED = {each.resource.kind for each in DEFINITIONS}


def queue_objects(file):
    objects = filter(None, yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
    return [each for each in objects if each["apiVersion"].startswith(GROUP) and each["kind"] in SERVED]


SAMPLES = [each for each in sorted(REFERENCE.glob("manifests/*/*.yaml")) if queue_objects(each)]


@needs_reference
@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.stem)
async def test_each_queue_applies_with_no_field_lost_and_is_active_or_says_why_not(space, file):
    objects = queue_objects(file)
    for each in objects:
        each["metadata"].pop("namespace", None)
        assert lost(each, await space.apply(each)) == []
    for each in objects:
        if each["kind"] in ("ClusterQueue", "LocalQueue"):
            checked = "admissionChecks" in str(objects)
            explained = (
                ("AdmissionCheckNotFound", "AdmissionCheckInactive", "ClusterQueueIsInactive")
                if checked
                else ()
            )
            alone = () if any(other["kind"] == "ResourceFlavor" for other in objects) else ("FlavorNotFound",)
            status = await space.status(
                each,
                lambda status, also=explained + alone: status["said"]["Active"]["reason"] in ("Ready", *also),
            )
            unsupported = {"concurrentAdmissionPolicy"} & each["spec"].keys()
            assert all(field in status["said"]["Supported"]["message"] for field in unsupported)
