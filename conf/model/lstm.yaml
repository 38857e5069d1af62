# One LSTM shared by all series, blind to the graph.
_target_: lstm
name: lstm
hidden: 16
calendar: true
