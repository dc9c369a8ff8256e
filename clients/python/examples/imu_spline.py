"""Draw the spline of config/imu.toml over x-io's IMU recording: python imu_spline.py imu.csv picture.png"""

import sys
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fitd

options = tomllib.loads((Path(__file__).parents[3] / "config/imu.toml").read_text())["fit"]["tilt"]
table = np.genfromtxt(
    sys.argv[1], delimiter=",", names=True, deletechars="", replace_space=" ", max_rows=2500
)
fit = fitd.Fit(**options)
fit.update(table)
result = fit.result()

t, y = table[options["time"]][-result.n :], table[options["y"]][-result.n :]
curve = result.intervals(t)
assert curve.prediction is not None
figure, (above, below) = plt.subplots(2, sharex=True, figsize=(8, 4.5), layout="constrained")
above.plot(t, y, ".", color="0.55", markersize=2, label="samples")
above.fill_between(t, *curve.prediction.T, alpha=0.25, linewidth=0, label="95% of new samples")
above.plot(t, curve.y, linewidth=1.2, label=f"spline, {len(result.breaks) - 1} pieces")
above.set(ylabel=options["y"])
above.legend(frameon=False)
below.plot(t, result.predict(t, derivative=1), linewidth=1.2)
below.set(xlabel=options["time"], ylabel="Rate (g/s)")
figure.savefig(sys.argv[2], dpi=100)
print(f"value {result.value:.4f} g, rate {result.rate:.4f} g/s, noise {result.residual_std:.4f} g")
