# The last observed value.
_target_: persistence
name: persistence
