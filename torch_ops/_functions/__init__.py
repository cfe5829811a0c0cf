"""A typed function for each public operator, in one module a family.

They check nothing, since the operator does. `torch.ops` has no types, so these modules let a
function return what mypy knows only as Any.
"""
