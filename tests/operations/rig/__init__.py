"""The servers that the operator's tests run against."""
