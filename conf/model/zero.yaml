# Always zero.
_target_: zero
name: zero
