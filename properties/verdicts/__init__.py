"""Compares a target's answers with TensorFlow's to reach verdicts, and counts the evidence that they give."""
