"""When each key last had a sample, and whether it has a result to publish."""

import numpy as np

from fitd.numerics.compiler import Ints, Records, kernel
from fitd.windows.admit import SAMPLED, UNTOUCHED

ACTIVITY = np.dtype(
    [
        ("heard", np.float64),  # on the steady clock; 0 for a free slot
        ("usual_gap", np.float64),
        ("sent", np.float64),
        ("queued", np.bool_),
        ("stale", np.bool_),
        ("restored", np.bool_),  # and not heard from since
    ],
    align=True,
)


@kernel
def note_activity(activities: Records, slots: Ints, effects: Ints, now: float, enqueue: bool) -> int:
    """Returns how many keys are newly queued. They are written to the front of `effects`."""
    count = 0
    for run in range(len(slots)):
        if effects[run] == UNTOUCHED:
            continue
        key = activities[slots[run]]
        if effects[run] == SAMPLED:
            gap = now - key.heard
            if key.heard and gap > 0 and not key.restored:  # messages that were read in one go count as one
                key.usual_gap += (gap - key.usual_gap) / (8 if key.usual_gap else 1)
            key.heard, key.stale, key.restored = now, False, False
        if enqueue and not key.queued:
            key.queued = True
            effects[count] = slots[run]
            count += 1
    return count
