"""The daemon watching a simulated town, over real protocols on loopback."""

from monitor.runtime.demo.stage import run_demo

__all__ = ["run_demo"]
