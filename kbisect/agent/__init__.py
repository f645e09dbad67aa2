"""Runs in the probe's interpreter and around it: standard library only, Python 3.8 and newer.

There it is imported as `_kbisect_agent`, so it needs no kbisect installed.
"""
