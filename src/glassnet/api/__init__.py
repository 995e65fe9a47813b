"""The top-level calls. They join data, models, engines, storage and display."""
