"""Schema tests. A validator of our own applies a JSON Schema, in counted steps and in one fixed order."""
