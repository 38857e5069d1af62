"""The folders of runs and studies: identity, atomic writing and loading."""
