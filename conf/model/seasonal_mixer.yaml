# A small network that weights causal seasonal estimates and corrects their level.
_target_: forecastlab.models.mixer.SeasonalMixer
name: seasonal_mixer
hidden: 32
