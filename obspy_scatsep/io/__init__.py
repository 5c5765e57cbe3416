"""What users type and save: times, tables, and files that say what they are."""
