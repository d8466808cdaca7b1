from random import Random

from gangline.controller._tracking import Tracker


def test_a_change_wakes_exactly_those_whose_last_decision_looked_at_it():
    random, woken, looks = Random(0), [], {}
    tracker = Tracker(lambda reader, topic, within: woken.append(reader))
    for _ in range(2000):
        reader, topic = ("kind", "team", random.choice("abcd")), random.randrange(5)
        looks[reader] = set(random.sample(range(5), random.randrange(4)))
        tracker.set_reads(reader, looks[reader])
        woken.clear()
        tracker.changed(topic)
        assert sorted(woken) == sorted(each for each, topics in looks.items() if topic in topics)
