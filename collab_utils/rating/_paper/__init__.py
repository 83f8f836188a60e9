"""The paper's rating: score = agent + person + noise, under fixed priors. Read it in this order.

1. `kalman`: the filter, which takes in one session at a time.
2. `posterior`: its closed form, which gives the same ratings at once.
3. `resampling`: the bootstrap, and leaving out one person or task.

`refits` only makes the last of these fast, and can be skipped.
"""
