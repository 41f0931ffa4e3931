"""The ProcessingBlock as users write it, and the schemas that are generated from it."""
