"""Splines that are refitted as their window rolls."""

from fitd.models.spline.model import Spline

__all__ = ["Spline"]
