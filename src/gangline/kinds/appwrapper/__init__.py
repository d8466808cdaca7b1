"""AppWrappers: any objects, queued, placed and cleaned up as one job.

Both dialects are read into one `Wrapper` (`model`), whose items say what pods they need (`demand`) and how
they have ended (`completion`). `phases` is the one state table, and `reports` tells it in each dialect.
"""

from gangline.kinds.appwrapper.allowed import MOST_KINDS, WRAPPABLE, wrappable
from gangline.kinds.appwrapper.api import GROUPS
from gangline.kinds.appwrapper.kind import app_wrappers

__all__ = ["GROUPS", "MOST_KINDS", "WRAPPABLE", "app_wrappers", "wrappable"]
