"""From a failing graph to the smallest one, a readable one, and what the failure needs."""
