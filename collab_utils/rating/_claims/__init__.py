"""A claim is a winner or a clear effect. `checking.claims` takes it through its test, Holm's correction and its checks.

A check looks for one cause of false claims. Where it finds it, it changes the sessions so that the cause cannot act,
and the same comparison is fitted again. To add one, write a function with `@check` in one of the modules that
`checking.CHECKS` is gathered from.
"""
