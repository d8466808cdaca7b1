"""What if? A trace of jobs, replayed on given nodes and queues by the scheduler that the controller uses.

It owns the trace formats, the passing of simulated time and the figures. It makes no scheduling decision.

    read_trace, read_site ─► replay, once for each policy ─► summarize ─► Report ─► tables, page
"""

from gangline.simulate._jobs import Job, Trace
from gangline.simulate._own_past import own_past
from gangline.simulate._page import page
from gangline.simulate._policies import POLICIES, Policy
from gangline.simulate._replay import History, replay
from gangline.simulate._report import Report, Summary, report, summarize
from gangline.simulate._site import Site, changed, read_site
from gangline.simulate._tables import Table, headline, remarks, tables
from gangline.simulate._traces import read_trace

__all__ = [
    "POLICIES",
    "History",
    "Job",
    "Policy",
    "Report",
    "Site",
    "Summary",
    "Table",
    "Trace",
    "changed",
    "headline",
    "own_past",
    "page",
    "read_site",
    "read_trace",
    "remarks",
    "replay",
    "report",
    "summarize",
    "tables",
]
