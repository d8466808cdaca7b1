"""Calls a URL without pause, and prints each answer that differs from the last, and each hundredth."""

import itertools
import sys
import time
import urllib.request

last = None
for count in itertools.count():
    try:
        answer = urllib.request.urlopen(sys.argv[1], timeout=60).read().decode()
    except OSError as error:
        answer = f"FAILED {error!r}"
        time.sleep(0.1)
    if answer != last or count % 100 == 0:
        print(count, last := answer, flush=True)
