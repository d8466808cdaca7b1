"""Reading a record of an older format. It is stored in today's only when it next changes."""

from typing import Any

from gangline.model.objects import Manifest


def from_format_1(old: Manifest) -> Manifest:
    """Format 1 was flat, left the phase implicit, and told children apart by a prefix of their names."""

    def renamed(source: Manifest, *same: str, **names: str) -> Manifest:
        pairs = {**{name: name for name in same}, **names}.items()
        return {new: source[name] for new, name in pairs if name in source}

    def slot(index: int, serial: int = 0, node: str | None = None, *rest: Any) -> list[Any]:
        return [index, serial or None, node is not None, node or "", *rest]

    def assignment(old: Manifest) -> Manifest:
        return {**old, **renamed(old, pod_info="persona"), "slots": [slot(*s) for s in old.get("slots", ())]}

    record = renamed(old, "serial", "history", "ran", "wait", "outcome", "log")
    record |= {"version": 2, "phase": _phase(old), **renamed(old, eviction="setback", mutations="learnt")}
    times = {"short_since": "broken", "growing_since": "growing", "usage": "spent", "usage_at": "spent_at"}
    record["attempt"] = renamed(old, "adopted", "adopting", number="attempt", seen_below="seen", **times)
    if "granted" in old:
        grant = renamed(old, "queue", "local_queue", "priority", "time_limit", at="granted", queued="created")
        record["grant"] = {**grant, "assignments": {k: assignment(v) for k, v in old.get("sets", {}).items()}}
    if "claim" in old:
        record["asking"] = {"nominated": {"nomination": old["claim"]["claim"]}}
    restarts, notes = old.get("restarts", {}), old.get("notes", {})
    states = {key: {"restarts": restarts.get(key, 0), "state": notes.get(key)} for key in {*restarts, *notes}}
    states.pop("pod group", None)  # It only said that an Event had been sent.
    return {**record, "own": states.pop("", {}), "children": states}


def _phase(old: Manifest) -> str:
    if "outcome" in old:
        return "Finished"
    if "granted" in old:
        return "Starting" if not old.get("whole") else "Recovering" if "broken" in old else "Running"
    inactive = old.get("wait", {}).get("reason") in ("JobSuspended", "Deactivated", "InvalidSpec")
    return "Inactive" if inactive else "Pending"
