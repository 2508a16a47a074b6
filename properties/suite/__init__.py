"""Support for the properties: their pytest session, their strategies and a Hypothesis backend."""
