# A small network that weights causal seasonal estimates and corrects their level.
_target_: seasonal_mixer
name: seasonal_mixer
hidden: 32
