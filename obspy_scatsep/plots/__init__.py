"""Figures. Each function takes plain Streams, tables and arrays, and returns a Matplotlib figure."""
