"""Counting devices by class and by selector."""

import pytest

from gangline.model.device_selectors import NotEvaluated
from gangline.model.devices import USUAL_CLASSES, DeviceClass, Slice
from gangline.model.inventory import Inventory
from gangline.model.objects import read
from tests.builders import table
from tests.stories.devices import DRIVER, MODEL, device_class, device_slice

ATTRIBUTES, MEMORY = f"device.attributes['{DRIVER}']", f"device.capacity['{DRIVER}'].memory"


@pytest.fixture
def inventory():
    made = Inventory(USUAL_CLASSES)
    made.set_class(DRIVER, read(device_class(), DeviceClass))
    slices = device_slice("big", "A100", "A100"), device_slice("small", "T4", memory="16Gi")
    for each in (*slices, device_slice("split", "A100", kind="mig")):
        made.set_slice(read(each, Slice), exists=True)
    return made


@table(
    ("expression", "expected"),
    {
        "equality": (f"{MODEL} == 'T4'", {"small": 1}),
        "a pattern": (f"{MODEL}.lowerAscii().matches('^.*a10+$')", {"big": 2}),
        "a list": (f"{MODEL} in ['T4', 'L4']", {"small": 1}),
        "a binding": (f"cel.bind(a, {ATTRIBUTES}, a.type == 'gpu' && a.productName != 'T4')", {"big": 2}),
        "a quantity": (f"{MEMORY}.compareTo(quantity('40Gi')) >= 0", {"big": 2}),
        "a version": (f"{ATTRIBUTES}.driverVersion.isGreaterThan(semver('98.20.0'))", {"big": 2, "small": 1}),
        "another domain": ("has(device.attributes['example.com'].colour)", {}),
        "an optional": (f"{ATTRIBUTES}.?colour.orValue('red') == 'red'", {"big": 2, "small": 1}),
    },
)
def test_a_selector_takes_the_devices_of_its_class_that_it_describes(inventory, expression, expected):
    assert inventory.by_node(DRIVER, [expression]) == expected


@table(
    ("expression", "words"),
    {
        "a loop": ("[1, 2].all(a, a > 0)", "uses all"),
        "longer text": ("cel.bind(a, 'x', a + a == '')", r"uses \+"),
        "a loop behind a comment": ("true // '\n && [1].all(a, true) // '", "uses //"),
        "a loop behind raw text": ("r'\\' != '' && [1].all(a, true) && '' == ''", "uses"),
        "one device": (f"{ATTRIBUTES}.uuid == 'gpu-0'", "names a single device"),
        "an unknown name": (f"{ATTRIBUTES}.colour == 'red'", "colour"),
        "no truth": (MODEL, "gives A100"),
        "no expression": ("== 3", "cannot be read"),
        "no quantity": (f"{MEMORY}.isLessThan(quantity('much'))", "gives"),
    },
)
def test_what_is_costly_or_wrong_is_not_evaluated(inventory, expression, words):
    with pytest.raises(NotEvaluated, match=words):
        inventory.by_node(DRIVER, [expression])


def test_only_a_pools_latest_generation_counts(inventory):
    newer = read(device_slice("big", "A100", generation=2), Slice)
    assert inventory.set_slice(newer, exists=True) == {"big"}
    assert inventory.on_node("big") == {f"{DRIVER} as nvidia.com/gpu": 1}
    inventory.set_slice(newer, exists=False)
    assert (inventory.by_node(DRIVER)["big"], inventory.on_node("split")) == (2, {})
