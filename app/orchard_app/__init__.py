"""Commands, records, the web page, reports and their schedule."""
