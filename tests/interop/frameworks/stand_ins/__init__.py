"""Small agents that behave on the wire as the frameworks of their names do, for CI to run.

`differential/test_stand_ins.py` holds each of them to its real framework.
"""
