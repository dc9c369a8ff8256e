"""Track the walls in a lidar log, and draw them: python lidar_walls.py lidar_freiburg079.csv picture.png"""

import math
import sys

import matplotlib.pyplot as plt
import numpy as np

import fitd

ANGLES = -np.pi / 2 + np.arange(360) * np.pi / 360
NO_RETURN = 80

log = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)  # t, x, y, heading and 360 ranges
fit = fitd.Fit(
    model="edges",
    ranges="ranges",
    angle_min=ANGLES[0],
    angle_increment=np.pi / 360,
    range_max=NO_RETURN,
    pose=["x", "y", "theta"],
)
figure, axes = plt.subplots(figsize=(9, 4.2), layout="constrained")
sightings: dict[int, list[list[list[float]]]] = {}
for number, (t, x, y, heading, *ranges) in enumerate(log):
    fit.update({"t": t, "x": x, "y": y, "theta": heading, "ranges": ranges})
    for line in fit.result().lines:
        if line["state"] == "tracking":
            sightings.setdefault(line["id"], []).append(line["endpoints"])
    if number % 4 == 0:
        reach = np.where(np.less(ranges, NO_RETURN), ranges, np.nan)
        axes.plot(
            x + reach * np.cos(heading + ANGLES), y + reach * np.sin(heading + ANGLES), ",", color="0.7"
        )

lasting = {i: seen for i, seen in sightings.items() if len(seen) >= 10}
for i, seen in lasting.items():
    seen.sort(key=lambda ends: math.dist(*ends))
    axes.plot(*np.transpose(seen[len(seen) * 3 // 4]), color=plt.colormaps["tab10"](i % 10), linewidth=1.8)
axes.plot(log[:, 1], log[:, 2], "k:", linewidth=0.8, label="the robot's path")
axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
axes.legend(frameon=False)
figure.savefig(sys.argv[2], dpi=100)
print(
    f"{len(lasting)} walls were tracked for 10 scans or more, and one for {max(map(len, lasting.values()))}"
)
