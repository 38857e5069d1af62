"""Read what earlier releases stored as if this one had written it. Nothing else knows of an old format.

The stored files are never changed.
"""
