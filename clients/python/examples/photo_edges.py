"""Track the straight edges of a photograph that turns and slides: python photo_edges.py picture.png"""

import sys
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from skimage import data, feature, transform

import fitd

Floats = NDArray[np.float64]
Lines = dict[int, dict[str, Any]]  # by id

FRAMES, SETTLED = 40, 5
PHOTO = data.camera() / 255


def motion(frame: int) -> transform.EuclideanTransform:
    """A quarter of a degree about the middle, and about a pixel sideways, in each frame."""
    middle = np.array(PHOTO.shape) / 2
    turn = transform.EuclideanTransform(
        rotation=np.radians(frame / 4), translation=np.add(middle, (frame, -frame / 2))
    )
    return transform.EuclideanTransform(translation=-middle) + turn


def picture(frame: int) -> Floats:
    return np.asarray(transform.warp(PHOTO, motion(frame).inverse, order=3, cval=np.nan))


def edge_points(image: Floats) -> Floats:
    edges = feature.canny(np.nan_to_num(image), sigma=2, mask=np.isfinite(image))
    return np.argwhere(edges)[:, ::-1].astype(float)  # (x, y), in no useful order


def track() -> list[Lines]:
    """For each frame, the lines being tracked, by id."""
    fit, frames = fitd.Fit(model="edges", points="points"), []
    for frame in range(FRAMES):
        fit.update({"t": frame / 30, "points": edge_points(picture(frame))})
        frames.append({line["id"]: line for line in fit.result().lines if line["state"] == "tracking"})
    return frames


def misses(frames: list[Lines]) -> dict[int, float]:
    """For each line that lasted, how far it ends from where the known motion takes its middle, in pixels."""
    first, last = frames[SETTLED], frames[-1]
    carry = motion(SETTLED).inverse + motion(FRAMES - 1)
    return {
        i: abs(carry(first[i]["centroid"])[0] @ last[i]["normal"] - last[i]["d"])
        for i in first.keys() & last.keys()
    }


def draw(frames: list[Lines], path: str) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(9, 4.9), layout="constrained")
    for axes, frame in zip(panels, (SETTLED, FRAMES - 1), strict=True):
        axes.imshow(picture(frame), cmap="gray", alpha=0.6)
        for i, line in frames[frame].items():
            colour = plt.colormaps["tab10"](i % 10)
            axes.plot(*np.transpose(line["endpoints"]), color=colour, linewidth=2)
            axes.annotate(str(i), line["centroid"], fontsize=7)
        axes.set(title=f"Frame {frame}", xticks=[], yticks=[])
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    tracked = track()
    draw(tracked, sys.argv[1])
    errors = list(misses(tracked).values())
    print(f"{len(errors)} of {len(tracked[SETTLED])} lines kept their ids, and ended a median of", end=" ")
    print(f"{np.median(errors):.2f} px (at most {max(errors):.2f}) from where the motion takes them")
