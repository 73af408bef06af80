"""Laws of the loss: their forms, fits, intervals and predictions."""
