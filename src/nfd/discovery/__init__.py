"""What a host has: a `Host` in, features and labels out.

`survey.discover(host)` is the way in, and `catalog` says what can come out.
"""
