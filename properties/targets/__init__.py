"""The importers under test, each in a supervised process that speaks one small protocol."""

DEFAULT_TIMEOUT = 20.0
