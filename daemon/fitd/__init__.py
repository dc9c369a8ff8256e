"""Exact live least-squares fits of sensor streams."""
