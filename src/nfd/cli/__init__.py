"""`nfd` and `kubectl-nfd`: arguments in, tables and pages out. Nothing is decided here."""
