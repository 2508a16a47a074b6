"""Turns many failures into few findings, and stores them.

backlog.py chooses which failure to reduce next. triage.py reduces that failure and files it in a bucket, of
which there is one for each finding. groups.py groups and ranks the findings for the reports.
"""
