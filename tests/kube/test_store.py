import json

from hypothesis import given, settings
from hypothesis import strategies as st

from gangline.kube import Store
from gangline.model.objects import Stored


def raw(version, uid="u1", name="a", **labels):
    meta = {"namespace": "ns", "name": name, "uid": uid, "resourceVersion": str(version), "labels": labels}
    return json.dumps({"metadata": meta}).encode()


def thing(*arguments, **options):
    return Store(Stored).decode(raw(*arguments, **options))


def test_our_own_write_shows_at_once_and_older_news_does_not_undo_it():
    store = Store(Stored)
    store.overlay(raw(5))
    store.changed(thing(3))
    store.deleted(thing(4))  # As when an object leaves a selector, and our write has brought it back.
    store.listed([], "4")
    assert list(store) == [thing(5)]
    store.changed(thing(6))
    assert list(store) == [thing(6)]


def test_a_late_answer_or_list_does_not_revive_a_deleted_object():
    store = Store(Stored)
    store.changed(thing(5))
    store.deleted(thing(6))
    store.overlay(raw(5))
    store.listed([thing(5)], "5")
    assert not list(store)


def test_a_later_list_drops_our_write_if_the_object_has_gone():
    store = Store(Stored)
    store.overlay(raw(5))
    assert not store.synced.is_set()
    store.listed([], "6")
    assert store.synced.is_set()
    assert len(store) == 0


def test_the_answer_to_a_dry_run_is_not_stored():
    store = Store(Stored)
    store.overlay(raw(""))
    assert not list(store)


def test_an_object_that_we_deleted_stays_terminating_until_it_is_gone():
    store = Store(Stored)
    store.changed(thing(1))
    store.overlay_deletion("ns", "a", "another")
    assert not store.get("ns", "a").metadata.terminating
    store.overlay_deletion("ns", "a", "u1")
    store.changed(thing(2))
    assert store.get("ns", "a").metadata.terminating
    store.changed(thing(4, "u2"))
    assert not store.get("ns", "a").metadata.terminating


def test_a_namesake_is_told_as_a_deletion_and_a_creation_and_only_once():
    changes = []
    store = Store(Stored, lambda old, new: changes.append((old, new)))
    store.changed(thing(1))
    store.overlay(raw(3, "u2"))
    store.deleted(thing(2))
    store.changed(thing(3, "u2"))
    store.listed([thing(3, "u2")], "9")
    assert changes == [(None, thing(1)), (thing(1), None), (None, thing(3, "u2"))]


def test_the_index_follows_changes():
    store = Store(Stored, index=lambda each: 2 * list(each.metadata.labels.values()))
    store.changed(thing(1, team="red"))
    store.changed(thing(2, team="blue"))
    assert (store.indexed("red"), store.indexed("blue")) == ([], [thing(2, team="blue")])
    store.deleted(thing(3))
    assert store.indexed("blue") == []


def test_a_callback_that_fails_on_one_object_stops_no_other():
    store = Store(Stored, lambda old, new: new.metadata.labels["team"], lambda o: [o.metadata.labels["team"]])
    good = thing(2, "u2", "b", team="red")
    store.listed([thing(1), good], "2")
    store.deleted(thing(3))
    assert list(store) == store.indexed("red") == [good]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_however_answers_overtake_the_watch_nothing_goes_back_and_the_end_is_the_truth(deletions, data):
    history = [(gone, n + 1, f"u{sum(deletions[:n])}") for n, gone in enumerate(deletions)]
    answers = data.draw(st.permutations([raw(version, uid) for gone, version, uid in history if not gone]))
    from_watch = data.draw(st.permutations([True] * len(history) + [False] * len(answers)))
    shown = []
    store = Store(Stored, lambda _, new: new and shown.append(int(new.metadata.resource_version)))
    events = iter(history)
    for watched in from_watch:
        if watched:
            gone, version, uid = next(events)
            (store.deleted if gone else store.changed)(thing(version, uid))
        else:
            store.overlay(answers.pop())
    assert shown == sorted(set(shown))
    assert list(store) == ([] if deletions[-1] else [thing(*history[-1][1:])])


def test_a_namespace_has_its_own_objects_until_they_are_gone():
    store = Store(Stored)
    elsewhere = store.decode(raw(3, "u3").replace(b'"ns"', b'"other"'))
    store.listed([thing(1), thing(2, "u2", "b"), elsewhere], "3")
    assert (store.in_namespace("ns"), len(store)) == ([thing(1), thing(2, "u2", "b")], 3)
    store.listed([elsewhere], "4")
    assert (store.in_namespace("ns"), store.in_namespace("other")) == ([], [elsewhere])
