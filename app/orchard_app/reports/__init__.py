"""Severity reports: `facts` are worded once by `content`, then set as HTML and as PDF."""
