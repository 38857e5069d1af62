"""Matrix products, convolutions and the dense layer."""
