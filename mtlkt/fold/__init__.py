"""The fold: (state, statistics, event) to (model inputs, new state). Training, replay and serving all call it."""
