"""Radio interferometry components for Skerry workflows. docs/radio.md lists the stages."""
