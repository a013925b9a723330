"""The rule language. A rule is compiled once, and then evaluated or traced on any node's features."""
