"""The names, labels and annotations that children derive from their owner."""

import hashlib
import re
import secrets
from collections.abc import Mapping

import msgspec

from gangline.model.errors import Invalid

CONTROLLER_NAMESPACE = "gangline-system"
CONTROLLER_LABELS = {"app.kubernetes.io/name": "gangline"}

_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIXES = len(_ALPHABET) ** 5
_STRIDE = 8_868_113  # Shares no factor with the number of suffixes, so that counting visits them all.
_TRACKING = ("argocd.argoproj.io/", "meta.helm.sh/", "helm.sh/", "kubectl.kubernetes.io/")
_TRACKING_KEYS = ("app.kubernetes.io/instance", "app.kubernetes.io/managed-by")


def digest(*parts: object, length: int = 10) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:length]


def suffix(seed: str, number: int) -> str:
    """Five characters that look random, and differ for every `number` under one seed."""
    value = (int(digest(seed), 16) + number * _STRIDE) % _SUFFIXES
    return "".join(_ALPHABET[value // len(_ALPHABET) ** place % len(_ALPHABET)] for place in range(5))


def random_name(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ALPHABET) for _ in range(5))


def check_name(name: str, longest: int) -> None:
    """A job's name begins the names of its Services."""
    if len(name) > longest:
        raise Invalid(
            "metadata.name", f"has {len(name)} characters, and its Services' names leave room for {longest}"
        )
    if not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name):
        raise Invalid("metadata.name", "must begin with a letter and hold no dot, since it names Services")


def inherited(given: Mapping[str, str]) -> dict[str, str]:
    """Labels or annotations for a child, less those by which a deployment tool would take it for its own."""
    return {
        key: value
        for key, value in given.items()
        if not key.startswith(_TRACKING) and key not in _TRACKING_KEYS
    }
