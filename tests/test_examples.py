"""The programs in clients/python/examples run, and show what the recipes say."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "clients/python/examples"


def numbers_printed(name, folder, *files):
    printed = subprocess.check_output([sys.executable, EXAMPLES / name, *files, folder / "a.png"], text=True)
    assert (folder / "a.png").stat().st_size > 10_000
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", printed)]


def test_tracked_lines_follow_the_photograph(folder):
    kept, first, median, worst = numbers_printed("photo_edges.py", folder)
    assert kept > 0.75 * first > 30
    assert (median < 0.3, worst < 3) == (True, True)


def test_corridor_walls_keep_their_ids(folder, data_dir):
    walls, _, longest = numbers_printed("lidar_walls.py", folder, data_dir / "lidar_freiburg079.csv")
    assert (walls > 50, longest > 150) == (True, True)


def test_the_imu_spline_leaves_only_noise(folder, data_dir):
    assert numbers_printed("imu_spline.py", folder, data_dir / "imu.csv")[-1] < 0.02
