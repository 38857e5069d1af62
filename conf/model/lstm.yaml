# One LSTM shared by all series, blind to the graph.
_target_: forecastlab.models.recurrent.Lstm
name: lstm
hidden: 16
calendar: true
